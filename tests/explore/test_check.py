import json

import pytest

import omopfeat
from omopfeat.cdm import diagnosis, profile
from tests.cdm import event, make_study, write_tables
from tests.hospital.site import execute
from tests.pages import cli
from tests.scoring.site import query

STUDY = """
cohort.sql = "SELECT person_id, DATE '2020-06-15' AS index_date FROM cdm.person"
label = { codes = "asthma", window = [-inf, 0] }
codes.asthma = { icd9 = ["493"], icd10 = ["J45"] }
codes.unused.concepts = [13]
"""


def test_the_state_of_a_database(clinic):
    checked = omopfeat.check(clinic)
    tables, domains = checked.tables.set_index("table"), checked.domains.set_index("domain")
    assert tables.loc["condition_occurrence"].tolist() == [40, False, "ok"]
    assert tables["status"][["device_exposure", "concept_ancestor"]].tolist() == [
        "empty",
        "missing",
    ]
    assert domains["unmapped"]["condition"] == 5 / 40
    assert domains["with_range"]["measurement"] == 2 / 8
    assert checked.icd["vocabularies"] == {"ICD10CM": 1}
    assert (checked.icd["by_concept"], checked.icd["by_value"]) == (11, 5)
    odd = {"without": 2, "orphaned": 1, "reversed": 1, "overlapping": 2, "future": 1}
    assert checked.periods == odd
    assert checked.cdm_version.endswith("5.4")
    assert checked.can_store_results
    advice = " ".join(map(str, checked.findings))
    for words in ("12% of condition", "fallback_ranges", "1 drug records", "2 people have no"):
        assert words in advice


def test_a_large_unsorted_table_is_named(new_db, monkeypatch):
    monkeypatch.setattr(diagnosis, "MANY_ROWS", 1)
    db = new_db("duckdb")
    warehouse = write_tables(db, [event(d, p, 7) for d in ("drug", "condition") for p in (2, 3)])
    query(db, "INSERT INTO cdm.drug_exposure (person_id) VALUES (1)")
    unsorted = [str(f) for f in omopfeat.check(warehouse).findings if "not sorted" in str(f)]
    assert ["drug_exposure" in finding for finding in unsorted] == [True]


def test_a_studys_codes_and_cases(clinic):
    study = omopfeat.check(clinic, make_study(STUDY)).study
    assert (study.entries, study.cases, study.problem) == (30, 15, None)
    assert study.codes[["code_set", "concept_id", "route", "records"]].to_numpy().tolist() == [
        ["asthma", 10, "source concept", 11],
        ["asthma", 0, "source value", 5],
        ["unused", 13, "concept", 3],
    ]


def test_what_would_stop_a_run_is_named(clinic):
    study = omopfeat.check(clinic, make_study(STUDY, training={"folds": 20})).study
    assert (study.cases, study.problem[:13]) == (15, "Too few cases")
    study = omopfeat.check(clinic, make_study(STUDY.replace("[13]", "[77]"))).study
    assert "'unused' resolves to nothing" in study.problem


def test_the_commands_print_text_and_json(db, tmp_path):
    write_tables(db, [event("condition", p, 10 + p % 2, source="X1") for p in range(12)])
    study = tmp_path / "s.toml"
    assert json.loads(cli("init", "--out", study, "--db", db, "--json").stdout)["cases"] == 6
    assert "12 entries, 6 of them cases" in cli("check", study, "--db", db).stdout
    assert json.loads(cli("check", study, "--db", db, "--json").stdout)["study"]["cases"] == 6
    assert "source value" in cli("concepts", "x1", "--db", db).stdout
    assert "Nothing matches" in cli("concepts", "no", "such", "--db", db).stdout
    assert json.loads(cli("concepts", "10", "--db", db, "--json").stdout)["rows"][0]["people"] == 6
    study.write_text(study.read_text().replace("[10]", "[77]"))
    assert "cannot run" in cli("check", study, "--db", db, exit_code=2).stdout


def test_a_large_table_is_estimated_and_its_missing_index_found(new_db, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_PEOPLE", 10)
    monkeypatch.setattr(profile, "COUNTED_ROWS", 5_000)
    db = new_db("postgres")
    warehouse = write_tables(db, person=[{"person_id": p} for p in range(3_000)])
    execute(
        db,
        """DROP TABLE cdm.drug_exposure;
        CREATE TABLE cdm.drug_exposure AS SELECT CAST(n / 50 AS BIGINT) AS person_id,
            1 AS drug_concept_id, CURRENT_DATE AS drug_exposure_start_date
        FROM generate_series(0, 149999) AS n; ANALYZE cdm.drug_exposure""",
    )

    def drugs(**options):
        checked = omopfeat.check(warehouse, **options)
        table = checked.tables.set_index("table").loc["drug_exposure"]
        return checked, table.tolist(), checked.domains[["records", "basis"]].iloc[0].tolist()

    checked, table, examined = drugs()
    assert table == [pytest.approx(150_000, rel=0.05), True, "no index"]
    assert examined == [5_000, "the first 5,000 rows"]
    (advice,) = (f.message for f in checked.findings if "CREATE INDEX" in f.message)
    execute(db, advice[advice.index("CREATE INDEX") : advice.index(";")])
    _, table, examined = drugs()
    assert (table[2], examined) == ("ok", [500, "a sample of 10 people (1 in 307)"])
    assert drugs(exact=True)[1:] == ([150_000, False, "ok"], [150_000, "all 3,000 people"])
