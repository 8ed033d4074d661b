import re
from types import SimpleNamespace

import pytest

import omopfeat
from omopfeat import resources

PERSONS = 700


@pytest.fixture(scope="session")
def study_file(tmp_path_factory):
    """The prostate study with one window and one quick model."""
    text = (resources.folder("synthetic_data") / "prostate" / "study.toml").read_text("utf-8")
    text = re.sub(r"^(all|36m|24m|6m) = .*\n", "", text, flags=re.MULTILINE)
    text = text.replace("min_prevalence = 0.01", "min_prevalence = 0.03")
    text = text.replace("demographics = false", 'fallback_ranges = "percentile"')
    training = '[training]\nmodels = ["lasso"]\nbootstraps = 10\n'
    path = tmp_path_factory.mktemp("study") / "study.toml"
    path.write_text(text.partition("[training]")[0] + training)
    return path


@pytest.fixture(scope="session")
def sites(new_db, study_file, tmp_path_factory):
    """A model trained at one synthetic site, and a second site with other people and local ids."""
    home, away, out = new_db("duckdb"), new_db("duckdb"), tmp_path_factory.mktemp("out")
    for seed, db in enumerate((home, away), start=1):
        omopfeat.synth("prostate", omopfeat.connect(db), persons=PERSONS, seed=seed)
    study = omopfeat.Study.from_file(study_file)
    run = omopfeat.run(study, omopfeat.connect(home), out)
    return SimpleNamespace(home=home, away=away, study=study, run=run, model=out / "model.omopfeat")
