"""From each public data set to a trained model, with the study that `init` writes."""

import csv

import pandas as pd
import pytest

import omopfeat
from tests import pages


@pytest.mark.parametrize(
    ("folder", "vocab"),
    [
        ("omop/gibleed", None),
        ("omop/mimic_iv_demo", None),
        ("omop/mimic_iv_slice", None),
        ("synthea/v3.0_27", None),
        ("synthea/v3.0_27", "vocabulary/for_synthea_v3.0_27"),
        ("synthea/v3.3_16", None),
    ],
)
def test_the_starter_study_runs_unchanged(loaded, tmp_path, folder, vocab):
    warehouse = loaded(folder, "duckdb", vocab)
    starter = omopfeat.init(warehouse, tmp_path / "study.toml")
    assert len(starter.path.read_text().splitlines()) < 60
    result = omopfeat.run(omopfeat.Study.from_file(starter.path), warehouse)
    assert (len(result.entries), result.entries["label"].sum()) == (starter.entries, starter.cases)
    assert set(result.metrics["method"]) == {"lasso", "xgb"}


def test_a_stroke_model_trains_on_synthea_1k(loaded, tmp_path):
    warehouse = loaded("omop/synthea_1k")
    starter = omopfeat.init(warehouse, tmp_path / "study.toml", phenotype="stroke")
    result = omopfeat.run(starter.study, warehouse)
    assert result.entries["label"].sum() == 67
    auroc = result.of_chosen(result.metrics).query("split == 'test' and metric == 'auroc'")
    assert auroc["ci_low"].item() > 0.5
    assert not result.importances["name"].str.contains("(?i)stroke|cerebrovascular acc").any()


def test_the_synthea_walk_through_trains_a_diabetes_model(public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export = public_data / "synthea/2020_1171"
    outputs = dict(pages.run_commands("synthea.md", {"output/csv": export}))
    assert [command.split()[1] for command in outputs][:3] == ["load", "init", "run"]
    with (export / "conditions.csv").open(encoding="utf-8") as file:
        cases = {row["PATIENT"] for row in csv.DictReader(file) if row["CODE"] == "44054006"}
    counts = f"1,171 entries, {len(cases)} of them cases"
    assert counts in outputs["omopfeat run study.toml --out out"]
    assert counts in outputs["omopfeat check study.toml"]
    auroc = pd.read_csv("out/metrics.csv").query("split == 'test' and metric == 'auroc'")
    assert (auroc["ci_low"] > 0.5).all()
    study, warehouse = omopfeat.Study.from_file("study.toml"), omopfeat.connect("synthea.duckdb")
    names = omopfeat.build_features(study, warehouse)["all"].columns["name"]
    assert len(names) > 100
    assert not names.str.contains("(?i)diabet").any()
    # Another export has other local ids.
    assert not study.codes["giveaways"].concepts
    assert '"15777000",  # Prediabetes' in (tmp_path / "study.toml").read_text("utf-8")
