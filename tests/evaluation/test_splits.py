import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.study.training import Training


def people(cases, controls):
    return Outcome(np.arange(cases + controls) < cases, np.arange(cases + controls))


def test_the_prostate_cohort_splits_as_in_the_paper():
    outcome = people(327, 5534)
    parts = split(outcome, Training())
    assert parts.test.sum() == 1172
    assert outcome.y[parts.test].sum() == 65
    assert {outcome.y[inside].sum() for _, inside in parts.folds()} == {52, 53}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.integers(2, 6), st.sampled_from([0.1, 0.2, 0.5]))
def test_a_person_stays_on_one_side(seed, folds, fraction):
    random = np.random.default_rng(seed)
    # Neighbouring ids this large would merge if they passed through a float.
    outcome = Outcome(random.random(400) < 0.2, np.sort(random.integers(150, size=400)) + 2**62)
    parts = split(outcome, Training(seed=seed, folds=folds, test_fraction=fraction))
    held_out = set(outcome.groups[parts.test])
    assert abs(len(held_out) - fraction * len(set(outcome.groups))) <= 0.5
    assert sorted(row for _, inside in parts.folds() for row in inside) == list(parts.train)
    for outside, inside in parts.folds():
        fitted, scored = set(outcome.groups[outside]), set(outcome.groups[inside])
        assert not (fitted & scored or fitted & held_out or scored & held_out)
        assert set(outcome.y[inside]) == {False, True}


def test_matched_sets_split_whole():
    outcome = Outcome(np.tile([True, False, False], 50), np.repeat(np.arange(50), 3))
    test = split(outcome, Training()).test.reshape(50, 3)
    assert test.all(axis=1).sum() == test.any(axis=1).sum() == 10


def test_the_seed_decides_the_split():
    first, again, other = (split(people(50, 200), Training(seed=seed)).fold for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (people(0, 0), "No entry has a label"),
        (people(0, 50), "All 50 labelled entries are non-cases"),
        (people(50, 0), "All 50 labelled entries are cases"),
        (people(5, 500), "Too few cases to split: there are 5,"),
        (people(500, 5), "Too few non-cases to split"),
        (Outcome(np.arange(99) < 30, np.arange(99).clip(29)), "Too few cases .* there are 1,"),
    ],
)
def test_an_unusable_outcome_is_refused(outcome, message):
    with pytest.raises(InputError, match=message):
        split(outcome, Training())
