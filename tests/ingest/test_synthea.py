from datetime import date

import pytest

from omopfeat.errors import InputError
from omopfeat.warehouse import connect
from omopfeat.workflows.load import load
from tests.ingest.tools import assert_adds_up, select, tables, write

EXPORT = {
    "patients.csv": "ID,BIRTHDATE,DEATHDATE,SSN,RACE,ETHNICITY,GENDER\n"
    "b,1950-03-04,2020-06-01,999-1,black,nonhispanic,F\na,1960-01-01,,999-2,white,hispanic,M\n",
    "encounters.csv": "Id,START,STOP,PATIENT,ENCOUNTERCLASS,CODE,REASONCODE\n"
    "e1,2019-01-01T10:00:00Z,2019-01-03T10:00:00Z,a,inpatient,1,\n"
    "e2,2020-06-05T10:00:00Z,,b,wellness,308646001,111\n",
    "conditions.csv": "START,STOP,PATIENT,ENCOUNTER,SYSTEM,CODE,DESCRIPTION\n"
    "2019-01-01,,a,e1,ICD10,E11.2,Diabetes with kidney disease\n"
    "2018-01-01,2018-02-01,b,gone,http://snomed.info/sct,111,Retired code\n",
    "procedures.csv": "DATE,PATIENT,ENCOUNTER,CODE,DESCRIPTION\n2019-01-02,a,e1,222,Screening\n",
    "immunizations.csv": "DATE,PATIENT,ENCOUNTER,CODE,DESCRIPTION\n2019-01-02,a,e1,08,Hep B\n",
    "allergies.csv": "START,PATIENT,CODE,SYSTEM,DESCRIPTION,CATEGORY\n"
    "2019-01-01,a,1191,Unknown,Aspirin,medication\n",
    "observations.csv": "DATE,PATIENT,ENCOUNTER,CODE,DESCRIPTION,VALUE,UNITS,TYPE\n"
    "2019-01-01T11:00:00Z,a,e1,2339-0,Glucose,99.5,mg/dL,numeric\n"
    "2019-01-01T11:00:00Z,a,e1,72166-2,Smoking,Never smoker,,text\n"
    "2019-01-01T11:00:00Z,a,e1,333333,Has asthma,No,,text\n"
    "2019-01-01T11:00:00Z,b,,QALY,QALY,60.0,a,numeric\n",
    "payers.csv": "Id\n",
}
VOCABULARY = {
    "concept.csv": "concept_id,domain_id,vocabulary_id,standard_concept,concept_code\n"
    "1,Condition,ICD10CM,,E11.2\n2,Condition,SNOMED,S,d\n3,Condition,SNOMED,S,k\n"
    "4,Condition,SNOMED,,111\n5,Measurement,SNOMED,S,222\n6,Drug,CVX,S,8\n"
    "7,Drug,RxNorm,S,1191\n8,Measurement,LOINC,S,2339-0\n9,Unit,UCUM,S,mg/dL\n"
    "10,Condition,SNOMED,S,333333\n11,Drug,RxNorm,S,222\n2000000100,Drug,Site,,x\n",
    "concept_relationship.csv": "concept_id_1,concept_id_2,relationship_id,invalid_reason\n"
    "1,2,Maps to,\n1,3,Maps to,\n1,3,Maps to,\n1,5,Is a,\n4,2,Maps to,D\n",
}
KINDS = {
    "condition_occurrence": "condition",
    "drug_exposure": "drug",
    "procedure_occurrence": "procedure",
    "measurement": "measurement",
    "observation": "observation",
}


def events(db):
    """Table, code, its system, and the concept's id, or its name if it is local."""
    union = " UNION ALL ".join(
        f"SELECT '{kind}' AS kind, {kind}_source_value AS code, {kind}_concept_id AS concept_id, "
        f"{kind}_source_concept_id AS source FROM cdm.{table}"
        for table, kind in KINDS.items()
    )
    rows = select(
        db,
        f"SELECT kind, code, s.vocabulary_id, c.concept_id, c.concept_name FROM ({union}) AS e "
        "JOIN cdm.concept AS c USING (concept_id) JOIN cdm.concept AS s ON s.concept_id = source",
    )
    return {(*row[:3], row[4] if row[3] >= 2_000_000_000 else row[3]) for row in rows}


def test_without_a_vocabulary_every_code_is_a_named_concept(tmp_path, new_db):
    db = new_db("duckdb")
    report = load(write(tmp_path, {f"csv/{k}": text for k, text in EXPORT.items()}), connect(db))
    assert events(db) == {
        ("condition", "E11.2", "ICD10CM", "Diabetes with kidney disease"),
        ("condition", "111", "SNOMED", "Retired code"),
        ("procedure", "222", "SNOMED", "Screening"),
        ("drug", "08", "CVX", "Hep B"),
        ("observation", "1191", "Synthea Allergy", "Allergy to Aspirin"),
        ("measurement", "2339-0", "LOINC", "Glucose"),
        ("measurement", "QALY", "Synthea", "QALY"),
        ("observation", "72166-2", "LOINC", "Smoking"),
        ("observation", "333333", "SNOMED", "Has asthma"),
    }
    assert select(db, "SELECT min(concept_id) FROM cdm.concept") == [(2_000_000_000,)]
    assert select(
        db,
        "SELECT person_source_value, gender_concept_id, year_of_birth, death_date, "
        "cause_source_value, observation_period_start_date, observation_period_end_date "
        "FROM cdm.person JOIN cdm.observation_period USING (person_id) "
        "LEFT JOIN cdm.death USING (person_id) ORDER BY 1",
    ) == [
        ("a", 8507, 1960, None, None, date(2019, 1, 1), date(2019, 1, 3)),
        ("b", 8532, 1950, date(2020, 6, 1), "111", date(2018, 1, 1), date(2020, 6, 1)),
    ]
    answers = "cdm.observation JOIN cdm.concept ON concept_id = value_as_concept_id"
    assert select(
        db, f"SELECT observation_source_value, concept_name FROM {answers} ORDER BY 1"
    ) == [
        ("333333", "No"),
        ("72166-2", "Never smoker"),
    ]
    assert (report["observations"].unmapped, report.skipped) == (4, ["payers.csv"])
    assert_adds_up(report, db)


def test_codes_follow_maps_to_into_their_domains(tmp_path, new_db):
    db = new_db("postgres")
    vocab = write(tmp_path / "vocab", VOCABULARY)
    report = load(write(tmp_path / "export", EXPORT), connect(db), vocab=vocab)
    assert events(db) == {
        ("condition", "E11.2", "ICD10CM", 2),
        ("condition", "E11.2", "ICD10CM", 3),
        ("condition", "111", "SNOMED", "Retired code"),
        ("measurement", "222", "SNOMED", 5),
        ("drug", "08", "CVX", 6),
        ("observation", "1191", "Synthea Allergy", "Allergy to Aspirin"),
        ("measurement", "2339-0", "LOINC", 8),
        ("measurement", "QALY", "Synthea", "QALY"),
        ("observation", "72166-2", "LOINC", "Smoking"),
        ("observation", "333333", "SNOMED", 10),
    }
    assert select(
        db,
        "SELECT value_as_number, unit_concept_id, unit_source_value, visit_source_value "
        "FROM cdm.measurement LEFT JOIN cdm.visit_occurrence USING (visit_occurrence_id) "
        "WHERE value_as_number > 0 ORDER BY 1",
    ) == [(60.0, 0, "a", None), (99.5, 9, "mg/dL", "e1")]
    assert select(db, "SELECT min(concept_id) FROM cdm.concept WHERE concept_name > ''") == [
        (2_000_000_101,)
    ]
    conditions = report["conditions"]
    assert (conditions.read, conditions.added, conditions.unmapped) == (2, 1, 1)
    assert_adds_up(report, db)


def test_neither_engine_nor_row_order_changes_an_id(tmp_path, new_db):
    def reverse(text):
        header, *rows = text.splitlines(keepends=True)
        return header + "".join(reversed(rows))

    def contents(db):
        return {name: select(db, f"SELECT * FROM cdm.{name} ORDER BY 1") for name in tables(db)}

    one, other = new_db("duckdb"), new_db("postgres")
    load(write(tmp_path / "one", EXPORT), connect(one))
    load(write(tmp_path / "other", {k: reverse(v) for k, v in EXPORT.items()}), connect(other))
    assert contents(one) == contents(other)


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("procedures.csv", "2019-01-02,c,e1,222,x", "line 3, column patient: 'c' is not in"),
        ("procedures.csv", "2019-01-02,a,e1, ,x", "line 3, column code: it is empty"),
        ("procedures.csv", ",a,e1,222,x", "line 3, column start: it is empty"),
        ("encounters.csv", "e3,2019-01-01,,c,,,", "line 4, column patient: 'c' is not in"),
        ("encounters.csv", "e2,2019-01-01,,a,,,", "line 3, column id: 'e2' is the Id of more"),
        ("conditions.csv", "2019-01-01,,a,,,1.551E+12,x", "line 4, column code.*spreadsheet"),
        ("conditions.csv", "2019-01-01,,a,,,44054006.0,x", "line 4, column code.*spreadsheet"),
        ("observations.csv", '2019-01-01,a,,1-1,x,"1,234",,numeric', "line 6, column value"),
        ("patients.csv", "a,1960-01-01,,,,,M", "line 3, column id: 'a' is the Id of more"),
    ],
)
def test_a_row_with_no_place_is_named(tmp_path, new_db, name, row, message):
    write(tmp_path, EXPORT | {name: f"{EXPORT[name]}{row}\n"})
    with pytest.raises(InputError, match=f"{name}, {message}"):
        load(tmp_path, connect(new_db("duckdb")))


def test_records_of_one_code_keep_their_own_results_and_padding_is_dropped(tmp_path, new_db):
    files = {
        "patients.csv": "Id,BIRTHDATE\na,2000-01-01\n",
        "observations.csv": "DATE,PATIENT,CODE,CATEGORY,VALUE,UNITS,TYPE\n"
        "2020-01-04,a,250.0,,7,,text\n"
        "2020-01-03, a,250.0 ,survey,High\u00a0,,text\n"
        "2020-01-02,a,250.0,,7,g,numeric\n"
        '2020-01-02,a,250.0,,"7,0",g,numeric\n'
        "2020-01-01,a,250.0,,NaN, ,numeric\n",
    }
    load(write(tmp_path, files), connect(db := new_db("duckdb")))
    assert select(
        db,
        "SELECT day(measurement_date), measurement_source_value, value_as_number, concept_name, "
        "unit_source_value FROM cdm.measurement "
        "LEFT JOIN cdm.concept ON concept_id = value_as_concept_id ORDER BY measurement_id",
    ) == [
        (1, "250.0", None, None, None),
        (2, "250.0", 7, None, "g"),
        (2, "250.0", 7, None, "g"),
        (3, "250.0", None, "High", None),
        (4, "250.0", None, "7", None),
    ]
