"""The papers' study files run from the command line, with fewer people, windows and folds."""

import re

import pandas as pd
import pytest

import omopfeat
from omopfeat.synthetic.files import find_scenario
from tests.pages import blocks, cli

PERSONS = {"cervical": 1200, "liver": 900}
IN_REPORT = {"cervical": "Mean AUROC", "liver": "Odds ratio"}
# Each key keeps its place in the file, and takes a cheaper value.
CUTS = {"lead_times": "[365]", "test_folds": 2, "bootstraps": 10, "n_estimators": 5}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A function from a scenario and a study file to its test AUROCs."""
    folder = tmp_path_factory.mktemp("papers")

    def aurocs(scenario, name, extra="", **cuts):
        db, out = folder / f"{scenario}.duckdb", folder / f"{scenario}-{name}"
        if not db.exists():
            cli("synth", scenario, "--persons", PERSONS[scenario], "--db", db)
        text = find_scenario(scenario).with_name(f"{name}.toml").read_text("utf-8")
        for key, value in (CUTS | cuts).items():
            text = re.sub(f"^{key} = .*", f"{key} = {value}", text, flags=re.MULTILINE)
        (folder / "study.toml").write_text(text + extra)
        cli("run", folder / "study.toml", "--db", db, "--out", out)
        assert IN_REPORT[scenario] in (out / "report.html").read_text("utf-8")
        metrics = pd.read_csv(out / "metrics.csv").query("split == 'test' and metric == 'auroc'")
        return metrics.set_index(["method", "window", "variant"]).value.sort_index()

    return aurocs


def test_cervical_compares_kinds_of_events_levels_rankings_and_lead_times(run):
    found = run("cervical", "study", lead_times="[1, 365]", models='["bernoulli_nb", "linear_svm"]')
    table = found.xs("lead_1", level="window").unstack("method")
    assert table.shape == (13 + 7, 3)
    mean = table.pop("mean")
    assert mean.tolist() == pytest.approx(table.mean(axis="columns").tolist())
    assert mean["sections"] > mean["full_codes"] + 0.05
    assert mean["all"] > 0.75
    ranked = found["bernoulli_nb"].unstack("window").filter(regex="^all", axis="index")
    assert len(ranked) == 8
    assert (ranked.lead_1 > ranked.lead_365).all()
    assert ranked.lead_1["all+ttest10"] > 0.75


SMALL_CNN = "\n[training.settings.cnn]\nhidden = 16\nepochs = 8\nlearning_rate = 0.01\n"


def test_liver_compares_lead_times_and_inputs(run):
    pytest.importorskip("torch")
    found = run("liver", "study", SMALL_CNN, lead_times="[7, 365, 1095]")
    assert found["cnn", "lead_7", "all"] > max(0.85, found["cnn", "lead_1095", "all"])
    assert list(found["cnn", "lead_7"].index) == ["all"]
    table = found.xs("lead_365", level="window").unstack("method")
    assert len(table) == 6
    assert 0.6 < table.lasso["age_sex"] < table.lasso["all"]
    assert table.cnn["diagnoses"] > 0.7


def test_the_manual_names_study_files_that_exist():
    text = "".join(blocks("papers.md", "sh"))
    studies = re.findall(r"omopfeat run synthetic_data/(\w+)/(\S+)", text)
    assert len(studies) >= 3
    for scenario, name in studies:
        assert omopfeat.Study.from_file(find_scenario(scenario).with_name(name)).name
