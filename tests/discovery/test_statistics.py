"""The tests of association against SciPy, and the error rates under shuffled outcomes."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from omopfeat.discovery import patwas
from omopfeat.discovery.patwas import scan_columns, scan_notes
from omopfeat.discovery.permutation import adjust, shuffles
from omopfeat.discovery.statistics import Fisher, Measured, Target
from omopfeat.errors import InputError
from omopfeat.study.discovery import Discovery
from tests.discovery.texts import babble, corpus_of, scan


@pytest.mark.parametrize(("cases", "controls"), [(6, 6), (9, 4), (1, 12)])
def test_fisher_matches_scipy_on_every_table(cases, controls):
    a, b = np.array(list(itertools.product(range(cases + 1), range(controls + 1)))).T
    tables = np.array([[a, b], [cases - a, controls - b]]).transpose(2, 0, 1)
    expected = [stats.fisher_exact(table).pvalue for table in tables]
    assert np.exp(Fisher(cases, controls).log_p(a + b, a)) == pytest.approx(expected, rel=1e-9)


def test_fisher_matches_scipy_among_many_people_and_ranks_beyond_underflow():
    fisher = Fisher(15_000, 15_000)
    a, b = np.array([[3, 9], [700, 600], [7000, 7400], [400, 1], [5000, 0], [6000, 0]]).T
    log_p = fisher.log_p(a + b, a)
    tables = np.array([[a, b], [15_000 - a, 15_000 - b]]).transpose(2, 0, 1)
    expected = [stats.fisher_exact(table).pvalue for table in tables[:4]]
    assert np.exp(log_p[:4]) == pytest.approx(expected, rel=1e-8, abs=0)
    assert -np.inf < log_p[5] < log_p[4] < -745


def test_a_half_is_added_only_where_a_cell_is_zero():
    odds = Fisher(10, 20).log_odds_ratio(np.array([6, 6, 10]), np.array([2, 0, 2]))
    expected = [6 * 18 / (2 * 4), 6.5 * 20.5 / (0.5 * 4.5), 10.5 * 18.5 / (2.5 * 0.5)]
    assert np.exp(odds) == pytest.approx(expected)


def test_the_papers_figures_for_m0():
    """Table 2: 11 of 77 reports, log OR 3.02, p 0.0023. The 46 cases are inferred from those."""
    row = scan(["M0"] * 11 + ["Mx"] * 66, np.arange(77) < 46).loc["M0"]
    assert (row["cases"], row["controls"]) == (11, 0)
    assert (round(row["log_odds_ratio"], 2), round(row["p_value"], 4)) == (3.02, 0.0023)


def test_presence_against_a_number_is_mann_whitney():
    random = np.random.default_rng(1)
    X, outcome = random.random((60, 12)) < 0.3, random.integers(15, size=60) / 2
    columns = pd.DataFrame({"at": range(12)})
    settings = Discovery(permutations=0)
    table = scan_columns(sparse.csr_matrix(X), columns, Target(outcome), settings).table
    assert len(table) == 12
    for row in table.itertuples():
        have, lack = outcome[X[:, row.at]], outcome[~X[:, row.at]]
        expected = stats.mannwhitneyu(have, lack, method="asymptotic")
        assert row.p_value == pytest.approx(expected.pvalue)
        assert row.auc == pytest.approx(expected.statistic / len(have) / len(lack))


def test_numbers_match_mann_whitney_and_spearman_among_those_who_have_them():
    random = np.random.default_rng(2)
    have, values = random.random((15, 50)) < 0.5, random.integers(-3, 9, (15, 50)).astype(float)
    measured = Measured(sparse.csr_matrix((values[have], np.nonzero(have)), have.shape))
    label, number = random.random(50) < 0.4, random.integers(20, size=50)
    by_label = measured.test(Target(label).scores, binary=True)
    by_number = measured.test(Target(number).scores, binary=False)
    for at, (own, row) in enumerate(zip(have, values, strict=True)):
        cases, controls = row[own & label], row[own & ~label]
        u, p = stats.mannwhitneyu(cases, controls, method="asymptotic")
        assert np.exp(by_label.log_p[at]) == pytest.approx(p)
        assert by_label.effect[at] + 0.5 == pytest.approx(u / len(cases) / len(controls))
        rho, p = stats.spearmanr(row[own], number[own])
        assert (by_number.effect[at], np.exp(by_number.log_p[at])) == pytest.approx((rho, p))


def test_five_values_in_order_are_no_rarer_than_one_shuffle_in_120():
    row = scan([f"Age {n}" for n in range(5)], np.arange(5.0)).loc["Age ⟨number⟩"]
    assert (row["rho"], row["p_value"]) == pytest.approx((1, 1 / 120))


def test_a_number_that_only_cases_have_has_no_auc():
    row = scan(["Size 1", "Size 2", "No"], [True, True, False]).loc["Size ⟨number⟩"]
    assert np.isnan(row["auc"]) and row["p_value"] == 1


@pytest.mark.parametrize("outcome", [[True, True], [1.0, np.nan], [1.0, np.inf]])
def test_an_outcome_that_cannot_be_compared_is_refused(outcome):
    with pytest.raises(InputError, match="outcome"):
        Target(outcome)


def test_adjusted_values_follow_their_definitions():
    random = np.random.default_rng(3)
    observed, nulls = random.random(40) ** 8, random.random((99, 40))
    family_wise, rate = adjust([np.log(observed)], ([row] for row in np.log(nulls)))
    every = np.vstack([observed, nulls])
    assert family_wise == pytest.approx([(every.min(axis=1) <= p).mean() for p in observed])
    rates = np.array([(every <= p).sum() / 100 / (observed <= p).sum() for p in observed])
    assert rate == pytest.approx([min(1, rates[observed >= p].min()) for p in observed])


def test_matched_people_are_shuffled_within_their_sets():
    strata = np.array([2, 0, 1, 0, 2, 1, 1])
    orders = list(shuffles(7, 200, 1, strata))
    assert all((strata[order] == strata).all() for order in orders)
    assert len({tuple(order) for order in orders}) == 2 * 2 * 6


def chance_discoveries(trials):
    """Of the trials with a shuffled outcome, how many pass each rule at the level 0.2."""
    corpus, random = corpus_of(babble(60, 4)), np.random.default_rng(5)
    settings = Discovery(permutations=19, alpha=0.2, screen=0.3, min_people=2, max_length=4, top=1)
    passes = np.zeros(2, int)
    for trial in range(trials):
        target = Target(random.permutation(60) < 30)
        table = scan_notes(corpus, target, settings, seed=trial).table
        passes += table[["passes_fwer", "passes_fdr"]].any().to_numpy()
    return passes


def test_shuffled_outcomes_give_discoveries_no_more_often_than_stated():
    passes = chance_discoveries(100)
    assert (passes <= stats.binom.ppf(0.975, 100, 0.2)).all()
    assert (passes >= 5).all()


def test_that_takes_inducing_again_in_each_permutation(monkeypatch):
    induce = patwas.Search.induce

    def only_once(search, *tested):
        return vars(search).setdefault("first", induce(search, *tested))

    monkeypatch.setattr(patwas.Search, "induce", only_once)
    assert (chance_discoveries(10) > stats.binom.ppf(0.999, 10, 0.2)).all()
