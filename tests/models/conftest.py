import pytest

from omopfeat.evaluation.splits import split
from omopfeat.models.training import train
from omopfeat.study.training import VARIANTS
from tests.models.simulated import OTHERS, SMALL, quick, simulate


@pytest.fixture(scope="session")
def every_model():
    """A matrix, and each model in each variant trained on it."""
    matrix, outcome, _ = simulate()
    training = quick()
    parts = split(outcome, training)
    others = quick(
        models=[*OTHERS, "xgb", "vote"],
        values={"linear_svm": "tf", "rbf_svm": "tfidf", "xgb": "unit"},
        reductions={"best": {"by": "ttest", "top": 10}},
        settings=SMALL | {"rbf_svm": {"share_patient_rows": True}},
    )
    return matrix, [
        trained
        for study, variants in [(training, VARIANTS), (others, ["best"])]
        for variant in variants
        for trained in train(matrix, "w", variant, outcome, parts, study, 0.01, lambda: None)
    ]
