"""`anchors`: further keywords, suggested by a first model."""

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.results.runs import read_run
from omopfeat.study.domains import DOMAINS
from omopfeat.warehouse import Warehouse


def anchors(run_id: int, warehouse: Warehouse, *, limit: int = 10) -> pd.DataFrame:
    """The concepts that point to cases in a stored run's chosen model, most important first.

    `share_of_cases` and `share_of_controls` say who has each. All of it comes from training rows,
    so a second run can still be tested on the same gold labels.
    """
    if limit < 1:
        raise InputError(f"--limit is {limit}, and must be 1 or more.")
    run = read_run(run_id, warehouse)
    if run.study.training.test_folds:
        raise InputError(
            f"Run {run_id}'s model learned from its test rows too (test_folds), so its anchors "
            "would leak into the next test. Use a run with a test set, or with [gold]."
        )
    trained = run.entries[run.entries["split"] == "cv"].groupby("label")["person_id"].nunique()
    found = run.of_chosen(run.importances)
    found = found.assign(
        share_of_cases=found["cases_with"] / trained.loc[True],
        share_of_controls=found["controls_with"] / trained.loc[False],
    )
    # A code set names whole concepts, so a test's level cannot be a keyword.
    is_concept = (
        found["domain"].isin([*DOMAINS])
        & (found["key"] == found["concept_id"].astype("str"))
        & found["level"].isna()
    )
    for_cases = (found["direction"] > 0) & (found["share_of_cases"] > found["share_of_controls"])
    columns = ["concept_id", "name", "domain", "importance", "share_of_cases", "share_of_controls"]
    return found.loc[is_concept & for_cases, columns].head(limit).reset_index(drop=True)
