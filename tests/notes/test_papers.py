"""The page's examples, and a tagger's way from its training to another site."""

import shutil
import tomllib

import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.models.modelfile import ModelFile
from omopfeat.synthetic.files import find_scenario
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.model import load_model
from omopfeat.workflows.scoring import Scorer
from tests.pages import blocks, cli, run_commands

CERVICAL = find_scenario("cervical").parent


def cut_down(path, **changes):
    settings = tomllib.loads(path.read_text("utf-8"))
    quick = {"models": ["bernoulli_nb"], "folds": 2, "bootstraps": 0}
    return omopfeat.Study.from_dict(settings | {"training": quick} | changes, path.parent)


def test_the_pages_examples_and_notes_as_samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(blocks("notes.md", "toml")[0])
    outputs = run_commands("notes.md", {"--persons 900": "--persons 250"})
    assert "omopfeat_note_nlp" in outputs[-1][1]

    study = cut_down(find_scenario("coronary").parent / "study.toml")
    result = omopfeat.run(study, omopfeat.connect("coronary.duckdb"))
    entries = result.entries
    assert entries["person_id"].duplicated().any()
    assert entries.groupby("matched_set")["split"].nunique().eq(1).all()
    assert not result.importances["name"].str.contains("coronary|cad\\b", case=False).any()
    assert "day of diagnosis" not in str(result.findings)


def test_a_tagger_travels_in_a_model(tmp_path, monkeypatch, one_thread):
    monkeypatch.chdir(shutil.copytree(CERVICAL, tmp_path / "cervical"))
    warehouse = omopfeat.connect("site.duckdb", results_db="results.duckdb")
    omopfeat.synth("cervical", warehouse, persons=500)
    arguments = ["entities.iob", "--out", "entities.tagger", "--db", "site.duckdb", "--epochs", 8]
    assert "words from clinical notes" in cli("notes", "train-tagger", *arguments).stdout
    assert (
        "'Finding'"
        in cli("notes", "train-tagger", *arguments, "--type=Findings", exit_code=2).stderr
    )

    path = tmp_path / "cervical" / "entities.toml"
    with pytest.raises(InputError, match="--min-people 6"):
        omopfeat.build_features(cut_down(path, lead_times=[365], min_cell_count=6), warehouse)
    result = omopfeat.run(cut_down(path, lead_times=[365]), warehouse, "out")
    assert ModelFile.from_bytes(result.model_file).notice

    (path.parent / "entities.tagger").unlink()
    elsewhere = omopfeat.connect("site.duckdb")
    tested = result.of_chosen(result.predictions).query("split == 'test'")
    with open_for_scoring(elsewhere) as cdm:
        scored, _ = Scorer(cdm, load_model("out/model.omopfeat", elsewhere)).score(tested)
    assert scored == pytest.approx(tested["probability"].to_numpy(), abs=1e-12)
    assert len(set(scored)) > 5
