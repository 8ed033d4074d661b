"""Which features a model gets, and with what values."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import feature_selection, metrics
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

import omopfeat
from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import METHOD
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.models.comparison import compare
from omopfeat.models.learners.cnn.learner import CNNLearner
from omopfeat.models.modelfile import ModelFile
from omopfeat.models.preparation import Recipe, prepare
from omopfeat.models.steps import apply
from tests.cdm import make_study
from tests.models.simulated import as_matrix, quick, run, simulate, with_columns
from tests.models.test_modelfile import saved

REFERENCES = {
    "ttest": lambda X, y: np.abs(stats.ttest_ind(X[y], X[~y]).statistic),
    "chi2": lambda X, y: feature_selection.chi2(X, y)[0],
    "mutual_information": lambda X, y: np.array([metrics.mutual_info_score(y, x > 0) for x in X.T]),
}


def reduced(matrix, outcome, rows=600, **rule):
    training = quick(reductions={"cut": rule})
    return prepare(matrix, outcome, np.arange(rows), "cut", training, 0)


@pytest.mark.parametrize("by", REFERENCES)
def test_the_table_of_a_ranking_has_the_reference_statistics_of_the_training_rows(by):
    matrix, outcome, _ = simulate()
    result = run(
        matrix, outcome, 0, models=["bernoulli_nb"], reductions={"cut": {"by": by, "percent": 25}}
    )
    train = split(outcome, quick()).train
    X, y = matrix.X[train].toarray().astype(float), outcome.y[train]
    expected = REFERENCES[by](X, y)
    best = np.argsort(-expected)[:8]
    table = result.importances.query("method == @by")
    assert table["name"].tolist() == [f"Feature {n}" for n in best]
    assert table["importance"].tolist() == pytest.approx(expected[best])
    assert table["cases_with"].tolist() == (X[y][:, best] > 0).sum(axis=0).tolist()
    assert result.models.set_index("variant")["features"].to_dict() == {"plain": 30, "cut": 8}


@pytest.mark.parametrize("by", [*REFERENCES, "elimination"])
def test_selection_keeps_the_planted_features_and_age_and_drops_a_constant(by):
    matrix, outcome, _ = simulate()
    X = matrix.X.toarray()
    X[:, 4] = 1
    matrix = with_columns(as_matrix(X, outcome.groups), domain=["drug"] * 29 + ["demographic"])
    assert reduced(matrix, outcome, by=by, top=3).kept.tolist() == [0, 1, 2, 29]
    assert set(range(30)) - set(reduced(matrix, outcome, by=by, top=99).kept) == {4}


def test_selection_among_noise_stays_at_chance_out_of_fold():
    random = np.random.default_rng(0)
    outcome = Outcome(np.arange(300) % 2 == 0, np.arange(300))
    matrix = as_matrix(random.poisson(0.2, (300, 2000)), outcome.groups)
    cuts = {by: {"by": by, "top": 40} for by in ("ttest", "elimination")}
    result = run(matrix, outcome, models=["bernoulli_nb"], reductions=cuts)
    assert result.metrics.query("metric == 'auroc'")["value"].max() < 0.65


def test_rare_codes_that_no_case_has_by_chance_do_not_outrank_a_real_sign():
    random, y = np.random.default_rng(0), np.arange(1200) < 110
    X = random.poisson(0.03, (1200, 500))
    X[:, 0] = np.arange(1200) % np.where(y, 6, 25) == 0
    outcome = Outcome(y, np.arange(1200))
    sample = reduced(as_matrix(X, outcome.groups), outcome, 1200, by="ttest", top=1)
    assert sample.kept.tolist() == [0]


@pytest.mark.parametrize(("rows", "features"), [(600, 30), (40, 120)])
def test_pca_by_variance_equals_the_dense_one(rows, features):
    matrix, outcome, _ = simulate(rows, features)
    dense = StandardScaler().fit_transform(matrix.X.toarray().astype(float))
    expected = PCA(0.8, svd_solver="full").fit_transform(dense)
    ours = reduced(matrix, outcome, rows, by="pca", variance=0.8).X
    assert np.abs(ours) == pytest.approx(np.abs(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("values", "reference"),
    [
        ("tfidf", TfidfTransformer()),
        ("tf", TfidfTransformer(norm="l1", use_idf=False)),
        ("unit", TfidfTransformer(use_idf=False)),
    ],
)
@pytest.mark.parametrize("variant", ["plain", "cut"])
def test_values_are_scikit_learns_over_the_models_columns_and_leave_age(values, reference, variant):
    matrix, outcome, _ = simulate()
    matrix = with_columns(matrix, domain=["drug"] * 29 + ["demographic"])
    training = quick(reductions={"cut": {"by": "ttest", "top": 5}})
    sample = prepare(
        matrix, outcome, np.arange(400), variant, training, 0.05, Recipe(values=values)
    )
    assert 20 < len(sample.kept) < 30
    X = matrix.X[:, sample.kept].toarray()
    expected = reference.fit(X[:400, :-1]).transform(X[400:, :-1]).toarray()
    expected = np.column_stack([expected, X[400:, -1]])[:, sample.used]
    ours = apply(sample.steps, matrix.X[400:, sample.kept]).toarray()
    assert ours == pytest.approx(expected, abs=1e-6)


def test_a_feature_set_gives_what_its_columns_alone_would_and_a_mean_auroc():
    matrix, outcome, _ = simulate()
    matrix = with_columns(
        matrix, domain=["drug", "condition"] * 15, kind=[None] * 20 + ["atc"] * 10
    )
    sets = {"drugs": {"domains": ["drug"], "kinds": ["concept"]}, "all": {}}
    settings = {"models": ["bernoulli_nb", "gaussian_nb"], "variants": ["plain", "pca"]}
    result = run(matrix, outcome, feature_sets=sets, bootstraps=20, **settings)
    assert result.models["variant"].unique().tolist() == ["drugs", "drugs+pca", "all", "all+pca"]
    alone = run(as_matrix(matrix.X[:, 0:20:2], outcome.groups), outcome, **settings).predictions
    ours = result.predictions[result.predictions["variant"].str.startswith("drugs")]
    ours, alone = (each.query("split == 'test'")["probability"] for each in (ours, alone))
    assert ours.tolist() == alone.tolist()

    aurocs = result.metrics.query("metric == 'auroc'").set_index([*METHOD, "split"]).sort_index()
    expected = (aurocs.loc["bernoulli_nb", "value"] + aurocs.loc["gaussian_nb", "value"]) / 2
    assert aurocs.loc["mean", "value"].to_dict() == pytest.approx(expected.to_dict())
    assert (aurocs.loc["mean", "ci_low"] < expected).all()


@pytest.mark.parametrize("features", [{"kinds": ["atc"]}, {"domains": ["condition", "drugs"]}])
def test_a_feature_set_that_matches_nothing_lists_what_there_is(features):
    with pytest.raises(InputError, match=r"'x' matches no feature .* condition \(concept\)"):
        run(*simulate()[:2], feature_sets={"x": features})


def test_a_word_of_few_training_people_reaches_no_result():
    people = np.arange(60).repeat(2)
    outcome, training = Outcome(people < 30, people), quick(models=["logistic"])
    parts = split(outcome, training)
    cases = np.unique(people[~parts.test & outcome.y])
    X = np.column_stack([np.isin(people, cases[:n]) | parts.test for n in (19, 20, 19)])
    matrix = with_columns(as_matrix(X, people), domain=["note", "note", "drug"])
    result = compare({"w": matrix}, outcome, parts, {}, training, 0, min_cell_count=20)
    assert result.chosen.columns["name"].tolist() == ["Feature 1", "Feature 2"]
    assert "Feature 0" not in str([result.findings, result.importances["name"].tolist()])


def test_the_grid_goes_only_to_a_model_that_asks_for_it():
    matrix, outcome, _ = simulate()
    kinds = ["concept", "demographic"] + ["grid"] * 28
    matrix = with_columns(matrix, kind=kinds, key="7", group="all", bin=range(30))
    given = (matrix, outcome, np.arange(600), "plain", quick(), 0.1)
    assert prepare(*given).kept.tolist() == [0, 1]
    assert prepare(*given, Recipe(CNNLearner.inputs)).kept.tolist() == list(range(1, 30))


def timed_events(rows=400):
    """Everyone has code 0 once, cases late and others early. The last three columns count codes."""
    random = np.random.default_rng(0)
    y = np.arange(rows) % 2 == 0
    grid = random.random((rows, 3, 4)) < 0.2
    grid[:, 0] = np.arange(4) == (2 * y + random.integers(2, size=rows))[:, None]
    matrix = as_matrix(np.column_stack([grid.reshape(rows, -1), grid.sum(axis=2)]), np.arange(rows))
    codes = pd.array([*"000011112222", *"012"], "str")
    bins = pd.array([0, 1, 2, 3] * 3 + [None] * 3, "Int64")
    kinds = ["grid"] * 12 + ["concept"] * 3
    matrix = with_columns(matrix, key=codes, name=codes, kind=kinds, bin=bins, group="all")
    return matrix, Outcome(y, np.arange(rows))


def test_the_cnn_is_compared_on_the_grid_and_its_bins_count_as_one_predictor():
    pytest.importorskip("torch")
    matrix, outcome = timed_events()
    settings = {"cnn": {"hidden": 8, "epochs": 8, "learning_rate": 0.03}}
    models = ["bernoulli_nb", "cnn"]
    result = run(
        matrix, outcome, models=models, variants=["plain", "pca"], settings=settings, folds=2
    )
    assert result.models["features"].tolist() == [3, 3, 3]
    aurocs = result.metrics.query("metric == 'auroc' and split == 'test'")["value"].tolist()
    assert aurocs == pytest.approx([0.5, 1, 0.5], abs=0.15)
    top = result.importances.query("method == 'cnn'").iloc[0]
    assert (top["name"], top["cases_with"], top["controls_with"]) == ("0", 160, 160)
    X, loaded = matrix.X[:, :12], ModelFile.from_bytes(saved(result.chosen)).model
    assert (loaded.predict(X) == result.chosen.predict(X)).all()


def test_a_missing_pytorch_is_explained_before_the_database_is_read(monkeypatch):
    study = make_study(label={"column": "label"}, training={"models": ["lasso", "cnn"]})
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[torch\]"'):
        omopfeat.run(study, warehouse=None)
