import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from omopfeat.models import contributions
from omopfeat.models.fitted import FittedModel
from omopfeat.models.steps import LEAF, Linear, Sigmoid, Trees


def model(step, **columns):
    described = pd.DataFrame({"domain": "drug", "name": list("abcd")} | columns)
    return FittedModel("m", "all", "plain", 0.5, described, (step, Sigmoid(2, 0)))


@pytest.mark.parametrize("cells", [2, 1000])
def test_a_linear_models_contributions_are_its_terms_even_at_a_probability_of_one(
    cells, monkeypatch
):
    monkeypatch.setattr(contributions, "_CELLS", cells)
    linear = model(Linear(np.array([1, -4, 0, 0.5]), 500))
    X = sparse.csr_matrix([[3, 1, 9, 1], [0, 0, 0, 0], [0, 0, 1, 2]], dtype=np.float32)
    found = contributions.strongest(linear, X, 2)
    assert found.to_numpy().tolist() == [[0, "b", -8], [0, "a", 6], [2, "d", 2]]


def test_a_codes_bins_go_together_and_age_is_left_out():
    columns = {"domain": ["demographic", *["drug"] * 3], "group": [None, "x", "x", None]}
    linear = model(Linear(np.array([9.0, 1, 2, 1]), 0), **columns)
    found = contributions.strongest(linear, sparse.csr_matrix(np.ones((1, 4), np.float32)), 5)
    assert found.to_numpy().tolist() == [[0, "b", 6], [0, "d", 2]]


def test_a_tree_credits_a_feature_only_where_it_matters():
    both = [
        [0, 0, 1, 0, 0],
        [1, LEAF, 3, LEAF, LEAF],
        [2, LEAF, 4, LEAF, LEAF],
        [0.5, 0, 0.5, 0, 3],
    ]
    tree = model(Trees.join([list(map(np.array, both))], 0.0))
    X = sparse.csr_matrix([[1, 1, 1, 0], [0, 1, 1, 0]], dtype=np.float32)
    assert contributions.strongest(tree, X, 5).to_numpy().tolist() == [[0, "a", 6], [0, "b", 6]]
