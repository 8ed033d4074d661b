"""However a site stores its CDM and whatever it grants, the answers are the same."""

import psycopg
import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.warehouse import Query
from tests import pages
from tests.cdm import cells, make_study
from tests.hospital import site

COLUMNS = """
    SELECT table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'cdm' ORDER BY table_name, ordinal_position"""


def as_stored(column, kind):
    return column


def with_timestamps(column, kind):
    return f"{column} + TIME '23:59:59' - random() * INTERVAL '9h'" if kind == "date" else column


def as_numeric(column, kind):
    return f"CAST({column} AS NUMERIC(38, 0))" if kind == "bigint" else column


def as_text(column, kind):
    return f"CAST({column} AS VARCHAR(60))"


@pytest.mark.parametrize(
    ("relation", "spell", "convert"),
    [
        ("VIEW", str.lower, as_stored),
        ("MATERIALIZED VIEW", str.lower, as_stored),
        ("TABLE", str.upper, as_stored),
        ("TABLE", str.lower, with_timestamps),
        ("TABLE", str.lower, as_numeric),
        ("VIEW", str.upper, as_text),
    ],
)
def test_a_layout_changes_nothing(hospital, role, reader, tmp_path, relation, spell, convert):
    tables, schema = {}, f'"{spell("omop")}"'
    for table, column, kind in site.execute(hospital, COLUMNS):
        tables.setdefault(table, []).append(f'{convert(column, kind)} AS "{spell(column)}"')
    statements = [
        f"CREATE SCHEMA {schema}",
        *(
            f'CREATE {relation} {schema}."{spell(table)}" AS '
            f"SELECT {', '.join(columns)} FROM cdm.{table}"
            for table, columns in tables.items()
        ),
        f"REVOKE ALL ON SCHEMA cdm FROM {role}",
        f"GRANT USAGE ON SCHEMA {schema} TO {role}",
        f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role}",
    ]
    site.execute(hospital, ";".join(statements))
    assert site.features(reader, cdm_schema="omop") == site.EXPECTED
    warehouse = omopfeat.connect(reader, cdm_schema="omop")
    starter = omopfeat.init(warehouse, tmp_path / "study.toml")
    checked = omopfeat.check(warehouse, starter.study)
    assert (checked.study.entries, checked.study.cases, checked.study.problem) == (40, 15, None)


def test_select_alone_is_enough(reader, tmp_path):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        site.execute(reader, "CREATE TEMP TABLE t (n INT)")
    study = make_study(site.STUDY)
    assert not omopfeat.check(omopfeat.connect(reader)).can_store_results
    with pytest.raises(InputError, match="--results-db"):
        omopfeat.run(study, omopfeat.connect(reader))
    warehouse = omopfeat.connect(reader, results_db=tmp_path / "results.duckdb")
    assert omopfeat.check(warehouse).can_store_results
    assert omopfeat.run(study, warehouse).entries["person_id"].tolist() == site.PEOPLE


def test_the_vocabulary_can_be_in_another_schema(hospital):
    site.execute(hospital, "CREATE SCHEMA vocab; ALTER TABLE cdm.concept SET SCHEMA vocab")
    matrix = site.matrix(hospital, vocab_schema="vocab")
    assert cells(matrix) == site.EXPECTED
    assert set(matrix.columns["name"]) == {f"Concept {n}" for n in range(1, 5)}
    findings = omopfeat.check(omopfeat.connect(hospital)).findings
    assert any(
        "concept is missing" in f.message and "--vocab-schema" in f.message for f in findings
    )


def test_check_names_what_the_role_may_not_read(hospital, role, reader):
    site.execute(hospital, f"REVOKE SELECT ON cdm.drug_exposure FROM {role}")
    checked = omopfeat.check(omopfeat.connect(reader), make_study(site.STUDY))
    assert checked.tables.set_index("table")["status"]["drug_exposure"] == "no access"
    assert any("cdm.drug_exposure" in f.message and "GRANT" in f.message for f in checked.findings)
    assert "permission denied" in checked.study.problem
    site.execute(hospital, f"REVOKE USAGE ON SCHEMA cdm FROM {role}")
    with pytest.raises(InputError, match="GRANT USAGE"):
        omopfeat.check(omopfeat.connect(reader))


def test_only_tables_that_cannot_hold_a_sets_codes_may_be_hidden(hospital, role, reader):
    site.execute(
        hospital, f"REVOKE SELECT ON cdm.device_exposure, cdm.visit_occurrence FROM {role}"
    )
    built = omopfeat.build_features(make_study(site.STUDY), omopfeat.connect(reader))
    assert cells(built["recent"]) == site.EXPECTED
    assert any("may not read cdm.device_exposure" in found.message for found in built.findings)

    site.execute(hospital, "UPDATE cdm.concept SET domain_id = 'Device'")
    with pytest.raises(InputError, match=r"has device concepts.*SELECT"):
        site.features(reader)

    site.execute(hospital, "UPDATE cdm.concept SET domain_id = 'Condition'")
    site.execute(hospital, f"REVOKE SELECT ON cdm.measurement FROM {role}")
    study = make_study(site.STUDY, features={"domains": ["drug"], "exclude": ["diabetes"]})
    with pytest.raises(InputError, match="measurement"):
        omopfeat.build_features(study, omopfeat.connect(reader))


def test_queries_after_a_failure_give_its_cause(hospital, role, reader):
    site.execute(hospital, f"REVOKE SELECT ON cdm.concept FROM {role}")
    with omopfeat.connect(reader, connections=1).database.reading() as session:
        for table in ("concept", "person"):
            rows = Query("check/rows.sql", {"table": session.name("cdm", table), "most": None})
            with pytest.raises(InputError, match="permission denied for table concept"):
                session.fetch(rows)


def test_the_walk_through_runs_with_its_grants(hospital, role, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site.execute(hospital, "CREATE SCHEMA vocab; ALTER TABLE cdm.concept SET SCHEMA vocab")
    reading, storing = (
        sql.replace("analyst", role).replace("omop", site.database_name(hospital))
        for sql in pages.blocks("postgresql.md", "sql")
    )
    site.execute(hospital, reading)
    url = site.as_role(hospital, role)
    outputs = pages.run_commands(
        "postgresql.md", {"postgresql://analyst@db.example.org:5432/omop": url}
    )
    assert "40 entries, 15 of them cases" in outputs[-1][1]
    assert (tmp_path / "out" / "metrics.csv").exists()

    site.execute(hospital, storing)
    assert omopfeat.check(omopfeat.connect(url)).can_store_results
    omopfeat.migrate(omopfeat.connect(url))
    assert site.execute(url, "SELECT count(*) FROM results.omopfeat_cohort") == [(0,)]
