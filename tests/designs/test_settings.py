import math

import pytest

from omopfeat import Study
from omopfeat.errors import InputError
from tests.cdm import make_study

CODES = {"disease": {"icd10": ["C53"]}}
CASES = {"cases": "disease"}
GOLD = {"cohort": {"table": "study.gold"}, "label": {"column": "truth"}}


def test_lead_times_become_windows_and_survive_storage():
    settings = {"lead_times": [1, 365], "training": {"choose_from": ["lead_365"]}, "windows": {}}
    study = make_study(**settings)
    assert study.windows == {"lead_1": (-math.inf, -1), "lead_365": (-math.inf, -365)}
    assert study.lead_windows == {"lead_1": 1, "lead_365": 365}
    bounded = make_study(look_back=7, **settings)
    assert bounded.windows == {"lead_1": (-7, -1), "lead_365": (-371, -365)}
    assert Study.from_dict(bounded.to_dict()) == bounded


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lead_times": [1, 30]}, r'choose_from = \["lead_30"\]'),
        ({"lead_times": [0]}, r"lead_times\.1: .* 1"),
        ({"lead_times": [1], "windows": {"lead_1": [0, 1]}}, "also a lead time's window"),
        ({"look_back": 30}, "only goes with lead_times"),
        ({"cohort": {"cases": "diseas"}}, "Did you mean 'disease'"),
        ({"cohort": CASES | {"exclude_before": ["x"]}}, "cohort.exclude_before: 'x' is not"),
        ({"cohort": {"first": "disease", "age": [20, 90]}}, "age only goes with cases"),
        ({"cohort": CASES | {"age": [90, 20]}}, "lower one first"),
        ({"cohort": CASES | {"index_date": "last_visit"}}, r"under \[cohort.controls\]"),
        ({"cohort": CASES | {"controls": {"age_within": 2}}}, "age_within only goes"),
        ({"cohort": CASES, "label": {"column": "x"}}, "labelled already"),
        ({"cohort": CASES, "gold": GOLD, "training": {"test_folds": 5}}, "is the test set"),
        ({"gold": GOLD}, "no labels to train on"),
        ({"cohort": CASES, "gold": GOLD | {"cohort": CASES}}, "cannot be sampled"),
        (
            {
                "cohort": CASES | {"controls": {"index_date": "whole_record"}},
                "windows": {"w": [-9, 0]},
            },
            "start at -inf",
        ),
    ],
)
def test_a_design_that_cannot_work_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_study(codes=CODES, **settings)
