"""What `synth` writes is a valid CDM 5.4, the same on every engine, and whole or absent."""

import duckdb
import pandas as pd
import psycopg
import pytest

from omopfeat.errors import InputError
from omopfeat.synthetic import blocks, simulation
from omopfeat.warehouse import connect
from omopfeat.workflows.synth import synth
from tests.synthetic.measures import simulate


def select(db, *queries):
    with (psycopg.connect if "://" in db else duckdb.connect)(db) as connection:
        return [connection.execute(query).fetchall() for query in queries]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(simulation, "BATCH_PERSONS", 30)
    monkeypatch.setattr(blocks, "GROUP_ROWS", 300)


@pytest.fixture
def tables():
    return simulate("prostate", persons=200)


@pytest.mark.parametrize("scenario", ["prostate", "hpv"])
def test_the_database_holds_exactly_the_simulated_rows(db, scenario):
    tables = simulate(scenario, persons=50)
    written = synth(scenario, connect(db), persons=50)
    assert written == {table: len(rows) for table, rows in tables.items()}
    queries = [
        f"SELECT {', '.join(rows)} FROM {'study' if table == 'registry' else 'cdm'}.{table}"
        for table, rows in tables.items()
    ]
    for (table, rows), stored in zip(tables.items(), select(db, *queries), strict=True):
        found = pd.DataFrame(stored, columns=rows.columns).astype(rows.dtypes)
        if table != "cdm_source":  # which names the scenario
            found, rows = (r.sort_values(list(r), ignore_index=True) for r in (found, rows))
            pd.testing.assert_frame_equal(found, rows, check_exact=True)
    assert select(db, "SELECT count(*) FROM cdm.note") == [[(written.get("note", 0),)]]


@pytest.mark.parametrize("scenario", ["prostate", "coronary"])
def test_the_rows_meet_the_specification(scenario, public_data):
    tables = {table: rows for table, rows in simulate(scenario, persons=200).items() if len(rows)}
    path = public_data / "cdm_spec" / "OMOP_CDMv5.4_Field_Level.csv"
    fields = pd.read_csv(path, encoding="latin-1", dtype=str).query("cdmTableName in @tables")
    assert set(fields.cdmTableName) == set(tables) - {"registry"}
    for field in fields.itertuples():
        rows, where = tables[field.cdmTableName], (field.cdmTableName, field.cdmFieldName)
        values = rows.get(field.cdmFieldName, pd.Series()).dropna()
        if field.isRequired == "Yes":
            assert len(values) == len(rows) > 0, where
        if field.isPrimaryKey == "Yes":
            assert values.is_unique, where
        if field.isForeignKey == "Yes" and len(values):
            target = tables[field.fkTableName.lower()][field.fkFieldName.lower()]
            assert values.isin(target).all(), where
        if pd.notna(field.fkDomain) and len(values):
            domains = tables["concept"].set_index("concept_id").domain_id[values[values != 0]]
            assert set(domains) <= {field.fkDomain}, where


def test_events_lie_in_their_visit_and_observation_period_in_order_of_person(tables):
    periods = tables["observation_period"].set_index("person_id")
    start, end = periods.observation_period_start_date, periods.observation_period_end_date
    visits = tables["visit_occurrence"].set_index("visit_occurrence_id")
    for table, date in simulation.EVENT_TABLES.values():
        rows = tables[table]
        assert rows.person_id.is_monotonic_increasing
        assert rows.visit_occurrence_id.map(visits.person_id).equals(rows.person_id)
        assert rows.visit_occurrence_id.map(visits.visit_start_date).equals(rows[date])
        for _, dates in rows.filter(like="_date").items():
            assert dates.between(rows.person_id.map(start), rows.person_id.map(end)).all()
    assert tables["death"].person_id.map(end).equals(tables["death"].death_date)
    assert tables["registry"].set_index("person_id").index_date.between(start, end).all()


def test_each_source_concept_maps_to_its_rows_concept(tables):
    links = tables["concept_relationship"].query("relationship_id == 'Maps to'")
    maps_to = set(zip(links.concept_id_1, links.concept_id_2, strict=True)) | {(0, 0)}
    for domain, (table, _) in simulation.EVENT_TABLES.items():
        pairs = tables[table][[f"{domain}_source_concept_id", f"{domain}_concept_id"]]
        assert set(pairs.itertuples(index=False, name=None)) <= maps_to


def test_ancestors_are_the_closure_of_parents(tables):
    codes = tables["concept"].set_index("concept_id").concept_code
    rows = tables["concept_ancestor"].query("descendant_concept_id == 78097")
    levels = dict(zip(codes[rows.ancestor_concept_id], rows.min_levels_of_separation, strict=True))
    assert levels == {"bone_spread": 0, "spread": 1, "cancer": 2}


def test_a_cdm_is_replaced_only_when_asked_and_never_in_part(db, monkeypatch):
    def sizes():
        return select(db, "SELECT count(*) FROM cdm.person", "SELECT count(*) FROM study.registry")

    def interrupt(self):
        raise KeyboardInterrupt

    synth("hpv", connect(db), persons=1)
    with pytest.raises(InputError, match="--replace"):
        synth("hpv", connect(db), persons=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(simulation.Simulation, "reference_tables", interrupt)
        synth("hpv", connect(db), persons=2, replace=True)
    assert sizes() == [[(1,)], [(1,)]]
    synth("hpv", connect(db), persons=3, replace=True)
    assert sizes() == [[(3,)], [(3,)]]


def test_a_notebooks_memory_limit_is_put_back(tmp_path):
    with duckdb.connect(tmp_path / "omop.duckdb") as notebook:
        notebook.execute("SET memory_limit = '3GiB'")
        synth("hpv", connect(tmp_path / "omop.duckdb"), persons=1)
        assert notebook.sql("SELECT current_setting('memory_limit')").fetchall() == [("3.0 GiB",)]


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("prostat", {}, "Did you mean 'prostate'"),
        ("prostate", {"persons": 0}, "--persons is 0"),
        ("prostate", {"seed": -1}, "--seed is -1"),
    ],
)
def test_bad_options_leave_no_file(tmp_path, scenario, options, message):
    with pytest.raises(InputError, match=message):
        synth(scenario, connect(tmp_path / "omop.duckdb"), **options)
    assert not list(tmp_path.iterdir())
