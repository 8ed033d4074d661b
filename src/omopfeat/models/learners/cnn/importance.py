"""The AUROC that the network loses without each of its inputs.

Zeroing a code changes one pool, and only for the people who have that code. So the hidden layer is
worked out once and corrected for those few, where scoring everyone again would take as many
passes as there are codes.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.evaluation.splits import Flags, Floats
from omopfeat.models.learners.cnn.codes import Codes
from omopfeat.models.learners.cnn.step import OUTSIDE, POOL, Convolution
from omopfeat.models.workers import check_stop


def auroc_losses(
    network: Convolution, X: sparse.csr_matrix, columns: pd.DataFrame, y: Flags
) -> pd.DataFrame:
    """One row for each code, as in `Codes`, and then for age and sex, which go to their means."""
    touched = network.touched(X, *network.filters.shape[:2])
    responses = network.responses(touched)
    hidden = network.hidden(touched, responses)
    score, width = network.score(hidden), network.filters.shape[2]
    whole = _auroc(score, y)

    by_slot = np.zeros(POOL * len(network.group))
    order = np.argsort(touched.pools, kind="stable")
    edges = touched.pools[order].searchsorted(np.arange(len(network.group) + 1))
    for pool, (first, last) in enumerate(pairwise(edges)):
        check_stop()
        rows, before = touched.rows[order[first:last]], responses[order[first:last]]
        weights = network.weights[pool * width : (pool + 1) * width]
        for code in range(POOL):
            after = before.copy()
            after[:, code] = network.at_rest[pool]
            change = after.max(axis=1) - before.max(axis=1)
            if (moved := change.any(axis=1)).any():
                without = score.copy()
                without[rows[moved]] = network.score(hidden[rows[moved]] + change[moved] @ weights)
                by_slot[POOL * pool + code] = whole - _auroc(without, y)

    losses = list(by_slot[np.unique(network.slot[network.slot != OUTSIDE])])
    for values, weights in zip(
        touched.extras.T, network.weights[network.at_rest.size :], strict=True
    ):
        losses.append(whole - _auroc(network.score(hidden - np.outer(values, weights)), y))
    extras = columns.iloc[network.outside][["domain", "key", "name"]]
    return pd.concat([Codes.of(columns).table, extras], ignore_index=True).assign(auroc_loss=losses)


def _auroc(score: Floats, y: Flags) -> float:
    # A correction leaves rounding error, which must not break a tie between equal people.
    score = score.round(9)
    cases, others = np.sort(score[y]), np.sort(score[~y])
    beaten = others.searchsorted(cases).sum() + others.searchsorted(cases, "right").sum()
    return float(beaten / (2 * len(cases) * len(others)))
