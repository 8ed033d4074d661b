import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from omopfeat.errors import InputError
from omopfeat.evaluation.randomisation import randomisation_test, shuffle_test
from omopfeat.evaluation.splits import Outcome


def test_the_p_value_is_that_of_every_swap_of_whole_people_with_their_weights():
    random = np.random.default_rng(3)
    y, people, weights = random.random(35) < 0.5, np.arange(35) // 5, random.uniform(1, 4, 35)
    first, second = y ^ (random.random(35) < 0.15), y ^ (random.random(35) < 0.35)

    def gap(swapped):
        pair = np.where(np.array(swapped)[people], [second, first], [first, second])
        return np.subtract(*(metrics.f1_score(y, each, sample_weight=weights) for each in pair))

    gaps = np.array([gap(each) for each in itertools.product([False, True], repeat=7)])
    ours = shuffle_test(Outcome(y, people, weights), first, second).set_index("metric").loc["f1"]
    assert ours["difference"] == pytest.approx(gaps[0])
    assert ours["p_value"] == pytest.approx((abs(gaps) >= abs(gaps[0]) - 1e-9).mean(), abs=0.01)


def test_equal_flags_give_one_and_an_undefined_rate_gives_null():
    outcome, nobody = Outcome(np.arange(9) < 3, np.arange(9)), np.zeros(9, dtype=bool)
    p_values = shuffle_test(outcome, nobody, nobody)["p_value"].tolist()
    assert p_values == pytest.approx([np.nan, 1, 1, 1], nan_ok=True)


def test_a_runs_model_against_its_baseline_is_mcnemars_test_of_the_test_entries():
    rows = pd.DataFrame({"person_id": 2**62 + np.arange(40), "index_date": pd.Timestamp("2020")})
    entries = rows.assign(label=True, weight=1.0, split=["test"] * 30 + ["cv"] * 10)
    entries["matched_set"] = pd.array([None] * 40, "Int64")
    key = {"method": "lasso", "window": "w", "variant": "plain"}
    models = pd.DataFrame([key | {"variant": "pca"}, key]).assign(
        threshold=0.3, chosen=[False, True]
    )
    predictions = rows.assign(**key, probability=[0.3] * 20 + [0.2] * 20)[::-1]
    flags = rows.iloc[np.r_[9:23, 30:40]].assign(baseline="icd", window="w")
    tables = (entries, predictions, flags, models)

    recall = randomisation_test(*tables, "chosen", "icd").iloc[1]
    assert (recall["first_method"], recall["second_method"]) == ("lasso:w:plain", "icd:w:plain")
    assert (recall["first"], recall["second"]) == (20 / 30, 14 / 30)
    assert recall["p_value"] == pytest.approx(stats.binomtest(9, 12).pvalue, abs=0.015)
    with pytest.raises(InputError, match="several methods"):
        randomisation_test(*tables, "lasso", "icd")
    with pytest.raises(InputError, match="Did you mean 'lasso:w:pca'"):
        randomisation_test(*tables, "laso:w:pca", "icd")

    entries.loc[:8, "matched_set"] = 7  # the nine that only the model finds now swap as one
    assert randomisation_test(*tables, "chosen", "icd")["p_value"][1] == 1
