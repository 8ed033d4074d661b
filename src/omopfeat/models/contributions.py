"""What each of a person's features does to their score, whatever the model."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.models.fitted import FittedModel
from omopfeat.models.steps import Sigmoid

_CELLS = 2_000_000  # in one block of altered copies of a row
NEGLIGIBLE = 0.005


def strongest(model: FittedModel, X: sparse.csr_matrix, most: int) -> pd.DataFrame:
    """Up to `most` features of each `row`, strongest first: their `name`, and the `change` by which
    the log-odds are higher than they would be without that feature.

    A code's bins in a time grid go together. Age and sex are left out: nobody is without them.
    """
    columns = model.columns.reindex(columns=["domain", "name", "group"]).reset_index(drop=True)
    first = (
        columns.index.to_series().groupby([columns["domain"], columns["group"]]).transform("min")
    )
    feature = first.fillna(columns.index.to_series()).to_numpy(np.intp)
    removable = (columns["domain"] != "demographic").to_numpy()
    # Probabilities round to 0 and 1, so the scores are taken from before the last step.
    slope = cast(Sigmoid, model.pipeline[-1]).slope
    uncalibrated = replace(model, pipeline=model.pipeline[:-1])
    names, found = columns["name"].to_numpy(), []
    for row, score in enumerate(uncalibrated.predict(X)):
        own = X[row]
        present = np.unique(feature[own.indices[removable[own.indices]]])
        without = []
        for block in np.array_split(present, 1 + len(present) * own.nnz // _CELLS):
            copies = own[np.zeros(len(block), np.intp)]
            copies.data *= (feature[own.indices] != block[:, None]).ravel()
            copies.eliminate_zeros()
            without.append(uncalibrated.predict(copies))
        changes = slope * (score - np.concatenate(without))
        top = np.argsort(-np.abs(changes), kind="stable")[:most]
        found += [
            (row, names[present[i]], changes[i]) for i in top if abs(changes[i]) >= NEGLIGIBLE
        ]
    return pd.DataFrame(found, columns=["row", "name", "change"])
