import subprocess
import sys
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from omopfeat.errors import InputError
from omopfeat.models.learners.cnn.codes import Codes, lay_out, odds_ratios
from omopfeat.models.learners.cnn.estimator import CNN
from omopfeat.models.learners.cnn.learner import CNNLearner
from omopfeat.models.sample import Sample
from omopfeat.models.workers import parallel
from omopfeat.study import cnn as cnn_settings
from omopfeat.study.cnn import CNNSettings
from omopfeat.study.training import Training
from tests.pages import DOCS, blocks

torch = pytest.importorskip("torch")

from omopfeat.models.learners.cnn.adadelta import Adadelta  # noqa: E402
from omopfeat.models.learners.cnn.network import Network, train  # noqa: E402
from tests.models.grids import DenseNetwork, claims, timing_only  # noqa: E402

PAPER = CNNSettings(preset="paper")
QUICK = CNNSettings(hidden=16, epochs=3, learning_rate=0.01)


pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def small():
    """A grid whose columns are in no order, and whose groups do not all fill their pools."""
    X, columns, y, _ = claims(300, 0, diagnoses=80, drugs=40, weeks=12)
    order = np.random.default_rng(0).permutation(len(columns))
    return X[:, order], columns.iloc[order].reset_index(drop=True), y


@pytest.fixture(scope="module")
def fitted(small):
    X, columns, y = small
    return CNN(columns, QUICK, random_state=0).fit(X, y)


@pytest.mark.parametrize("settings", [PAPER, CNNSettings()])
def test_outputs_and_gradients_equal_those_of_a_dense_conv2d(small, settings):
    X, columns, y = small
    layout = lay_out(columns, X, settings)
    ours, dense = Network(layout, settings, 0), DenseNetwork(columns, layout, settings, 0)
    train(ours, X, y, np.arange(96), np.arange(0), settings.model_copy(update={"epochs": 2}))
    assert (ours.filter_offsets > 0).any() and (ours.filter_offsets < 0).any()
    dense.load_state_dict(ours.state_dict())
    ours.zero_grad()
    outputs = [network.eval()(X) for network in (ours, dense)]
    torch.testing.assert_close(*outputs)
    assert ours.as_step()(X) == pytest.approx(outputs[1].diff().detach().numpy()[:, 0], abs=1e-5)
    for output in outputs:
        torch.nn.functional.cross_entropy(output, torch.tensor(y).long()).backward()
    for pair in zip(ours.parameters(), dense.parameters(), strict=True):
        torch.testing.assert_close(*(parameter.grad for parameter in pair))


def test_adadelta_takes_the_same_steps_as_pytorchs():
    ours, theirs = (torch.zeros(50, requires_grad=True) for _ in range(2))
    optimisers = Adadelta([ours], 0.5), torch.optim.Adadelta([theirs], 0.5, rho=0.95, eps=1e-7)
    for gradient in np.random.default_rng(0).normal(size=(100, 50)) * np.logspace(-6, 1, 50):
        ours.grad = theirs.grad = torch.tensor(gradient, dtype=torch.float32)
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-8)


def test_the_papers_scaling_divides_each_cell_by_its_largest_value(small):
    X, columns, _ = small
    grid = (columns["kind"] == "grid").to_numpy()
    largest = X[:40].toarray().max(axis=0)[grid]
    scale = lay_out(columns, X[:40], PAPER).scale[grid]
    assert scale * largest == pytest.approx(np.sign(largest))


def test_it_separates_people_who_differ_only_in_timing():
    X, columns, y = timing_only(2000, 0)
    old, new = slice(1000), slice(1000, None)
    cnn = CNN(columns, random_state=0).fit(X[old], y[old])
    assert roc_auc_score(y[new], cnn.predict_proba(X[new])[:, 1]) > 0.95
    counts = Codes.of(columns).totals(X)
    on_counts = LogisticRegression().fit(counts[old], y[old]).decision_function(counts[new])
    assert roc_auc_score(y[new], on_counts) == pytest.approx(0.5, abs=0.06)


def test_a_seed_gives_the_same_network_beside_other_fits(small, fitted):
    X, _, y = small
    fits = parallel(lambda n: clone(fitted).set_params(random_state=n).fit(X, y), [0, 1, 0], 3)
    first, other, again = (fit.decision_function(X) for fit in fits)
    assert np.array_equal(first, again) and np.array_equal(first, fitted.decision_function(X))
    assert not np.allclose(first, other)


def test_a_score_is_the_same_to_the_bit_in_any_batch(small, fitted):
    X = sparse.vstack([small[0][:20], sparse.csr_matrix((1, small[0].shape[1]))], format="csr")
    alone = [fitted.decision_function(X[row])[0] for row in range(21)]
    assert fitted.decision_function(X).tolist() == alone
    assert fitted.step_(X[:0]).shape == (0,)


def test_auroc_losses_match_scoring_everyone_again(small, fitted):
    X, columns, y = small
    losses = fitted.auroc_losses(X, y).set_index("key")["auroc_loss"]
    assert sorted(losses.index) == sorted(set(columns["key"])) and (losses != 0).mean() > 0.5
    whole = roc_auc_score(y, fitted.decision_function(X))
    for key in [*losses.index[:-2:4], "age", "male"]:
        without, at = X.toarray(), (columns["key"] == key).to_numpy()
        without[:, at] = without[:, at].mean() if key in ("age", "male") else 0
        expected = whole - roc_auc_score(y, fitted.decision_function(without))
        assert losses[key] == pytest.approx(expected, abs=1e-9)


def test_a_persons_rows_are_held_out_together(small):
    X, columns, y = small
    people = np.arange(len(y)) // 3
    held = CNN(columns, QUICK, 0).fit(X, y, people).held_out_
    assert 30 <= len(held) <= 45 and np.isin(people, people[held]).sum() == len(held)


def test_odds_ratios_match_scipy(small):
    X, columns, y = small
    table = odds_ratios(X, columns, y)
    assert table["odds_ratio"].isna().any() and table["odds_ratio"].notna().sum() > 20
    for code in table[::5].itertuples():
        has = X[:, np.flatnonzero(columns["key"] == code.key)].sum(axis=1).A1 >= 3
        counts = [[(row & side).sum() for side in (has, ~has)] for row in (y, ~y)]
        assert (code.cases_often, code.controls_often) == (counts[0][0], counts[1][0])
        if np.all(counts):
            expected = stats.contingency.odds_ratio(counts, kind="sample")
            found = (code.odds_ratio, code.odds_ratio_low, code.odds_ratio_high)
            assert found == pytest.approx((expected.statistic, *expected.confidence_interval()))


def test_a_step_that_points_outside_itself_is_refused(small, fitted):
    step, shape = fitted.step_, (small[0].shape[1],)
    assert step.check(shape) == ()
    for change in [
        {"slot": step.slot * 2},
        {"bin": step.bin + 1},
        {"group": step.group - 1},
        {"filters": step.filters[0]},
        {"weights": step.weights[1:]},
        {"scale": step.scale * 1e90},
        {"damping": -50.0},
    ]:
        with pytest.raises(ValueError, match="network"):
            replace(step, **change).check(shape)


def test_the_preset_gives_way_to_a_setting():
    settings = CNNSettings(preset="paper", epochs=5)
    assert (settings.optimiser, settings.batch_size, settings.epochs) == ("adadelta", 32, 5)


def test_the_prevalence_rule_counts_people_with_a_code_in_any_week(small):
    X, columns, y = small
    kept = CNNLearner.inputs.common(X, np.arange(len(y)), columns, 0.3)
    shares = pd.DataFrame(X.T.toarray()).groupby(columns["key"]).any().mean(axis=1)
    assert kept.tolist() == (columns["key"].map(shares) >= 0.3).tolist()
    assert 0.1 < kept.mean() < 0.9
    assert not CNNLearner.inputs.common(X, np.arange(len(y)), columns, 1).any()


def test_a_codes_columns_add_up_to_its_loss_on_the_held_out_rows(small, fitted):
    X, columns, y = small
    sample = Sample(X, y, np.arange(len(y)), 1, np.arange(len(columns)), columns)
    importance = CNNLearner().importance(sample, CNNLearner().fit(sample, QUICK.model_dump(), 0))
    losses = fitted.auroc_losses(X[fitted.held_out_], y[fitted.held_out_]).set_index("key")
    found = pd.Series(importance).groupby(columns["key"]).sum()
    assert found.any() and dict(found) == pytest.approx(dict(losses["auroc_loss"]))


def test_the_page_runs_and_describes_the_preset():
    training = Training(**tomllib.loads(blocks("cnn.md", "toml")[0])["training"])
    assert CNNSettings(**training.settings["cnn"]) == PAPER
    page = (DOCS / "cnn.md").read_text("utf-8")
    assert [key for key in cnn_settings.PAPER if f"`{key}`" not in page] == []
    names = dict(zip(["X", "columns", "y"], timing_only(500, 1), strict=True))
    exec(blocks("cnn.md", "python")[0], names)
    assert names["losses"].nlargest(1, "auroc_loss")["key"].item() == "C0000"


def test_unusable_input_is_refused_with_its_cause(small, monkeypatch):
    X, columns, y = small
    with pytest.raises(InputError, match="code-by-week grid"):
        CNN(columns.assign(kind="concept")).fit(X, y)
    with pytest.raises(InputError, match="two classes"):
        CNN(columns).fit(X, y | True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        CNN(columns, CNNSettings(device="cuda")).fit(X, y)


def test_torch_is_imported_only_when_used_and_its_absence_names_the_extra(monkeypatch):
    script = "import sys, omopfeat.models.learners.cnn.learner; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[torch\]"'):
        CNN(pd.DataFrame()).fit(np.eye(2), [0, 1])
