import pytest

from omopfeat.evaluation.splits import split
from omopfeat.models.training import train
from omopfeat.study.training import VARIANTS
from tests.models.simulated import quick, simulate


@pytest.fixture(scope="session")
def every_model():
    """A matrix, and each model in each variant trained on it."""
    matrix, outcome, _ = simulate()
    training = quick()
    parts = split(outcome, training)
    return matrix, [
        trained
        for variant in VARIANTS
        for trained in train(matrix, "w", variant, outcome, parts, training, 0.01, lambda: None)
    ]
