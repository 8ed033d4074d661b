"""Each paper's one command from docs/papers.md, with fewer people, windows and folds."""

import functools
import json
import re
import shlex
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from omopfeat import extras
from omopfeat.files.content import read_toml
from omopfeat.text.terms import spacy_model
from omopfeat.workflows import demo as workflow
from tests.pages import blocks, cli

COMMANDS = {
    words[2]: words[1:] for words in map(shlex.split, blocks("papers.md", "sh")) if words[2:]
}
QUICK = {"models": ["bernoulli_nb"], "folds": 2, "bootstraps": 0}
YEAR = {"12m": [-365, 365]}
FOLDS = {"test_folds": 2, "folds": 2, "bootstraps": 0}
SMALL_CNN = {"cnn": {"hidden": 16, "epochs": 8, "learning_rate": 0.01}}
CUTS = {
    "metastatic-prostate": {"windows": YEAR, "training": QUICK | {"models": ["lasso"]}},
    "cervical-hierarchies": {
        "lead_times": [1, 365],
        "training": FOLDS | {"models": ["bernoulli_nb", "complement_nb"]},
    },
    "cervical-notes": {"lead_times": [365], "training": QUICK},
    "cervical-entities": {"lead_times": [365], "training": QUICK},
    "liver-cnn": {"lead_times": [7, 365], "training": FOLDS | {"settings": SMALL_CNN}},
    "coronary-narratives": {"training": FOLDS | {"models": ["gaussian_nb"]}},
    "coronary-terms": {"training": FOLDS | {"models": ["gaussian_nb"]}},
    "hpv": {"discovery": {"permutations": 39, "prediction": {"bootstraps": 1}}},
}


def cut_down(path, limit):
    """A file's settings, with the cuts in place of their keys."""
    settings = read_toml(path, limit)
    for key, cut in CUTS.get(settings.get("name"), {}).items():
        settings[key] = settings[key] | cut if key in ("training", "discovery") else cut
    return settings


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workflow, "read_toml", cut_down)
    quickly = functools.partial(workflow.train_tagger, epochs=8)
    monkeypatch.setattr(workflow, "train_tagger", quickly)
    return lambda paper, persons, *more: cli(*COMMANDS[paper], "--persons", persons, *more).stdout


def aurocs(folder):
    metrics = pd.read_csv(f"omopfeat-demo/{folder}/metrics.csv")
    metrics = metrics.query("split == 'test' and metric == 'auroc'")
    return metrics.set_index(["method", "window", "variant"]).value.sort_index()


def report(folder):
    return Path("omopfeat-demo", folder, "report.html").read_text("utf-8")


def test_the_page_and_the_help_name_every_paper():
    assert list(COMMANDS) == list(workflow.papers())
    assert all(paper in cli("demo", "--help").stdout for paper in COMMANDS)
    assert "Did you mean 'liver'?" in cli("demo", "livr", exit_code=2).stderr


def test_prostate_is_the_default_and_publishes_its_cohort_each_time(demo, monkeypatch):
    first = json.loads(demo("prostate", 400, "--json"))
    assert (first["entries"], first["publication"]["version"]) == (400, 1)
    assert set(aurocs(".")["lasso", "12m"].index) == {"plain", "smote", "pca"}

    # Another size, which `score` would refuse.
    cheaper = {"windows": YEAR, "training": QUICK | {"variants": ["plain"]}}
    monkeypatch.setitem(CUTS, "metastatic-prostate", cheaper)
    shown = cli("demo", "--persons", 700).stdout
    with duckdb.connect("omopfeat-demo/demo.duckdb") as connection:
        [(people,)] = connection.sql("SELECT COUNT(*) FROM results.omopfeat_cohort").fetchall()
    assert people and f"cohort 1 to omopfeat_cohort as version 2: {people} people" in shown
    assert Path(re.search("Report: (.*)", shown)[1]).is_file()


def test_cervical_compares_kinds_of_events_levels_rankings_lead_times_and_text(demo, one_thread):
    shown = demo("cervical", 1200)
    found = aurocs("cervical")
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
    assert "Mean AUROC" in report("cervical")
    printed = re.search(r"^ +sections +(\S+) +(\S+) +(\S+) *$", shown, re.MULTILINE).groups()
    assert printed == tuple(f"{value:.2f}" for value in (*table.loc["sections"], mean["sections"]))

    assert {"text", "icd"} < set(aurocs("cervical/notes")["bernoulli_nb", "lead_365"].index)
    assert len(aurocs("cervical/entities")["bernoulli_nb"]) == 7
    assert Path("omopfeat-demo/cervical/entities/entities.tagger").is_file()
    assert shown.count("Report: ") == 3


def test_liver_compares_lead_times_and_inputs(demo, one_thread):
    demo("liver", 900)
    found = aurocs("liver")
    assert found["cnn", "lead_7", "all"] > max(0.85, found["cnn", "lead_365", "all"])
    assert list(found["cnn", "lead_7"].index) == ["all"]
    table = found.xs("lead_365", level="window").unstack("method")
    assert len(table) == 6
    assert 0.6 < table.lasso["age_sex"] < table.lasso["all"]
    assert table.cnn["diagnoses"] > 0.7
    assert "Odds ratio" in report("liver")


def test_coronary_compares_reductions_and_kinds_of_terms(demo):
    pytest.importorskip("en_core_web_sm")
    found = json.loads(demo("coronary", 100, "--json"))
    assert len(aurocs("coronary")["gaussian_nb"]) == 8
    metrics = pd.DataFrame(found["metrics"]).query("split == 'test' and metric == 'f1'")
    f1 = metrics.set_index("variant")["value"]
    tested = pd.DataFrame(found["comparison"]).set_index("metric").loc["f1"]
    assert (tested["first"], tested["second"]) == pytest.approx((f1["ontology"], f1["full"]))
    assert [each["study"] for each in found["further"]] == ["coronary-terms"]
    assert "parts_of_speech" in aurocs("coronary/terms")["gaussian_nb", "note"]


def test_tepapa_finds_a_planted_phrase(demo):
    assert "Out of bag" in demo("tepapa", 150)
    patterns = pd.read_csv("omopfeat-demo/tepapa/patterns.csv").query("passes_fdr")
    assert patterns["pattern"].str.contains("pack years").any()
    assert "pack years" in report("tepapa")


@pytest.mark.parametrize(
    ("paper", "extra"), [("liver", "torch"), ("cervical", "torch"), ("coronary", "spacy")]
)
def test_a_missing_extra_is_named_before_any_work(paper, extra, tmp_path, monkeypatch):
    spacy_model.cache_clear()
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    monkeypatch.delattr(workflow, "synth")
    told = cli("demo", paper, "--out", tmp_path / "out", exit_code=2).stderr
    assert f'pip install ".[{extra}]"' in told
    assert not list(tmp_path.iterdir())
