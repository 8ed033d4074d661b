"""What a study's design means for its split and for the reading of its metrics."""

import numpy as np
import pandas as pd

from omopfeat.cohorts.weights import weigh_apart
from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Split, split
from omopfeat.study import Study
from omopfeat.study.notes import LEVEL_KINDS, PATTERN_KIND, WORD_KINDS
from omopfeat.workflows.cohort import StudyCohort


def hold_out(study: Study, cohort: StudyCohort) -> tuple[StudyCohort, Split]:
    """The test rows and the folds, and the cohort with the weights that go with them."""
    if study.training.test_folds and (learning := _learned_in_counting(study)):
        learned, fix = learning
        raise InputError(
            f"{learned} from the training people, and with test_folds they are tested too. {fix}, "
            "or remove test_folds."
        )
    if study.gold:
        return cohort, _around_gold(study, cohort)
    held_out = split(cohort.outcome, study.training, cohort.rows["index_date"])
    if study.cohort.is_sampled and study.cohort.controls.weights:
        tests = [each.test for each in held_out.rounds or [held_out]]
        parts = sum(number * test for number, test in enumerate(tests, start=1))
        cohort = cohort.having(weight=weigh_apart(cohort.rows, parts))
    return cohort, held_out


def _learned_in_counting(study: Study) -> tuple[str, str] | None:
    """What makes the features depend on who is trained on, and what to do about it.

    Features are counted once for all the test folds. Each round drops the words that fewer than
    `min_cell_count` of its own training people have, which covers any `min_people` up to that.
    """
    notes, least = study.notes, study.min_cell_count
    if study.features.fallback_ranges == "percentile":
        return 'fallback_ranges = "percentile" learns its ranges', "Give a file of ranges"
    if not study.reads_notes:
        return None
    if notes.spelling:
        return "notes.spelling learns its groups", "Remove it"
    if levels := [kind for kind in notes.kinds if kind in LEVEL_KINDS]:
        return f"The kind {levels[0]!r} learns its hierarchy", 'Use "entity" for the levels'
    if PATTERN_KIND in notes.kinds:
        return f"The kind {PATTERN_KIND!r} learns its phrases", 'Use "bigram" in its place'
    if notes.min_people > least and set(notes.kinds) & set(WORD_KINDS):
        fix = f"Set it to at most min_cell_count ({least})"
        return "notes.min_people learns which words to keep", fix
    return None


def _around_gold(study: Study, cohort: StudyCohort) -> Split:
    """The gold rows are the test, so those that a split would hold out go back to the folds."""
    gold, outcome = cohort.gold, cohort.outcome[~cohort.gold]
    own = split(outcome, study.training)
    returned = own.fold.copy()
    _, group = np.unique(outcome.groups[own.test], return_inverse=True)
    returned[own.test] = group % study.training.folds
    fold = np.full(len(gold), -1, np.intp)
    fold[~gold] = returned
    return Split(gold, fold)


def tag_metrics(metrics: pd.DataFrame, study: Study, cohort: StudyCohort) -> pd.DataFrame:
    """Add `circular`, `label_kind` and `in_sample`. With [gold], only `cv` rows are not gold."""
    on_gold = (metrics["split"] != "cv") & (study.gold is not None)
    unweighted = study.cohort.is_sampled and not study.cohort.controls.weights
    method = metrics["method"]
    own, gold = (each.label_kind for each in (study, study.gold_study or study))
    return metrics.assign(
        circular=np.where(on_gold, method.isin(cohort.gold_circular), method.isin(cohort.circular)),
        label_kind=on_gold.map({True: gold, False: own}),
        in_sample=~on_gold & unweighted,
    ).astype({"label_kind": "str"})
