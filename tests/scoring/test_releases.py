"""The model files and results schemas of earlier releases still open, migrate and score."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from alembic import command
from alembic.config import Config

import omopfeat
from omopfeat import resources
from omopfeat.cdm.catalog import Catalog
from omopfeat.results import schema
from omopfeat.results.store import Store
from tests.fixtures import make
from tests.scoring.site import members

RELEASES = sorted(Path(make.__file__).parent.glob("v*"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def stored(release):
    tables = json.loads((release / "results.json").read_text("utf-8"))
    return {
        name: pd.DataFrame(rows[1:], columns=rows[0], dtype="str") for name, rows in tables.items()
    }


def restore(warehouse, release, revision=None):
    """Build the release's schema, or that of an earlier revision, and fill its tables."""
    tables = stored(release)
    [own] = tables.pop(schema.VERSION_TABLE)["version_num"]
    with warehouse.results.migrating("results") as connection:
        config = Config(
            attributes={"connection": connection, "version_table": schema.VERSION_TABLE}
        )
        config.set_main_option("script_location", str(resources.folder("migrations")))
        command.upgrade(config, revision or own)
    with warehouse.results.writing() as session:
        catalog = Catalog(session)
        for name, rows in tables.items():
            if revision is None or catalog.find(name, "results"):
                session.append("results", name, pa.Table.from_pandas(rows))
        model = pd.DataFrame({"content": [(release / "model.omopfeat").read_bytes()]})
        Store(session, "results").add("model_file", model, run_id=1)


def assert_same_scores(scores, release):
    saved = stored(release)["omopfeat_score_history"]
    assert list(scores["person_id"]) == list(map(int, saved["person_id"]))
    expected = list(map(float, saved["probability"]))
    assert len(set(expected)) > 1
    assert list(scores["probability"]) == pytest.approx(expected, rel=1e-12)


def test_a_results_schema_migrates_scores_and_rolls_back(release, db):
    warehouse = make.write_site(db)
    restore(warehouse, release)
    omopfeat.migrate(warehouse)
    run, people = omopfeat.read_run(1, warehouse), members(db)
    result = omopfeat.score(1, warehouse, 1, days=0)
    assert_same_scores(result.scores, release)
    assert list(result.scores["trained_on"]) == list(run.entries["split"] == "cv")
    assert omopfeat.rollback(warehouse, 1).record["rows_version"] == 1
    assert members(db) == people != []


def test_a_schema_of_runs_alone_gains_publishing(release, db):
    warehouse = make.write_site(db)
    restore(warehouse, release, "0001")
    assert_same_scores(omopfeat.score(1, warehouse, 2).scores, release)


def test_a_model_file_scores_another_site(release, new_db):
    warehouse = make.write_site(new_db("duckdb"), local=make.LOCAL + 7)
    assert_same_scores(omopfeat.score(release / "model.omopfeat", warehouse, 1).scores, release)
