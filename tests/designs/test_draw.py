from collections import Counter

import numpy as np
import pandas as pd
from scipy import stats

from omopfeat.cohorts.draw import draw
from omopfeat.cohorts.weights import strata, weigh_apart


def test_every_suitable_candidate_has_the_same_chance():
    cases = pd.DataFrame({"cell": [10], "day": [5]})
    candidates = pd.DataFrame(
        {
            "person_id": range(9),
            "cell": [9, 10, 10, 10, 11, 11, 12, 10, 10],
            "first": [0, 5, 1, 2, 3, 0, 0, 6, 0],
            "last": [5, 5, 9, 9, 9, 9, 9, 9, 4],
        }
    )
    drawn = Counter(
        person for seed in range(150) for person in draw(cases, candidates, 2, 1, seed)["control"]
    )
    assert set(drawn) == set(range(6))
    assert stats.chisquare(list(drawn.values())).pvalue > 0.01


def test_a_shortage_is_shared_among_the_cases():
    cases = pd.DataFrame({"cell": 0, "day": range(10)})
    candidates = pd.DataFrame({"person_id": range(25), "cell": 0, "first": 0, "last": 10})
    assert set(draw(cases, candidates, 4, 0, 1)["case"].value_counts()) == {2, 3}


def test_years_are_pooled_until_a_stratum_has_enough_cases():
    cases = {(0, 1950): 30, (0, 1951): 10, (0, 1952): 20, (0, 1953): 5, (1, 1950): 2}
    rows = [(*cell, True) for cell, count in cases.items() for _ in range(count)]
    people = pd.DataFrame([*rows, (0, 1900, False)], columns=["group", "year", "label"])
    found = strata(people).groupby([people["group"], people["year"]]).first()
    assert found.tolist() == [0, 0, 1, 1, 1, 2]


def test_training_weights_do_not_tell_where_the_test_cases_are():
    def training_weights(test_strata):
        stratum = np.repeat([0, 0, 1, 1, *test_strata], 2)
        sample = pd.DataFrame({"stratum": stratum, "matched_set": np.arange(len(stratum)) // 2})
        sample["label"] = sample.index % 2 == 0
        sample["weight"] = np.where(sample["label"], 1, 200 / np.bincount(stratum)[stratum])
        return weigh_apart(sample, sample.index >= 8).sort_index()[:8].tolist()

    assert training_weights([0, 0, 0, 1]) == training_weights([0, 1, 1, 1]) == [1, 25] * 4
