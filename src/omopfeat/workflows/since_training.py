"""Whether a CDM still holds what a run saw in it.

A model's first publication has no earlier one to be compared with. Its run, though, stored how
many training people had each top predictor, and those people can be counted again.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.evaluation.univariate import people_with
from omopfeat.features.matrix import complete
from omopfeat.models.inputs import in_grid
from omopfeat.results import guards, history
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.model import LoadedModel
from omopfeat.workflows.scoring import Scorer

FEATURE = ["domain", "key", "level"]


def stored_counts(warehouse: Warehouse, loaded: LoadedModel, cohort_id: int) -> pd.DataFrame | None:
    """The model's top predictors, each with its `position` and the people who had it `before`.

    None if the run is not stored here, or if the cohort in force is already this model's.
    """
    if loaded.run_id is None:
        return None
    with history.reading_if_any(warehouse) as store:
        in_force = [
            record["model_digest"] for record in history.publications(store, cohort_id)[-1:]
        ]
        if store is None or in_force == [loaded.digest]:
            return None
        top = store.read("importance", run_id=loaded.run_id)
    model = loaded.file.model
    key = {"method": model.method, "window": model.window, "variant": model.variant}
    top = top[(top[list(key)] == list(key.values())).all(axis="columns")]
    top = top[FEATURE].assign(before=top["cases_with"] + top["controls_with"])
    columns = complete(model.columns).assign(position=np.arange(len(model.columns)))
    # The run counts a code's bins in a time grid together, and the model need not have them all.
    return columns[~in_grid(columns)].merge(top.astype(columns[FEATURE].dtypes), on=FEATURE)


def loss_objections(
    cdm: Cdm, loaded: LoadedModel, top: pd.DataFrame, limits: guards.Limits
) -> Iterator[str]:
    """Count the training people again. `cdm` has no `as_of`, since the run had none."""
    scorer = Scorer(cdm, loaded)
    if scorer.run_entries is None or top.empty:
        return
    entries = scorer.run_entries
    entries = entries[entries["split"].isin(loaded.study.training.learns_from)]
    entries = entries.astype({"person_id": "int64"}).sort_values(KEY, ignore_index=True)
    now = np.zeros(len(top), np.int64)
    for batch in scorer.batches(entries[KEY]):
        X, rows = batch.X[:, top["position"]], entries.loc[batch.entries.index]
        for side in (rows["label"].to_numpy(bool), ~rows["label"].to_numpy(bool)):
            now += people_with(X[side], rows["person_id"].to_numpy()[side])
    yield from guards.training_objections(top.assign(now=now), limits)
