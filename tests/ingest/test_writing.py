import csv
import datetime
import subprocess
import sys

import pyarrow as pa
import pytest

from omopfeat.cdm import spec
from omopfeat.cdm.writing import write_cdm
from omopfeat.errors import InputError
from omopfeat.warehouse import connect
from tests.ingest.tools import select, tables

PEOPLE = pa.table({"person_id": [2**63 - 1, -(2**63)], "year_of_birth": [1950, None]})


@pytest.mark.parametrize("version", ["5.3", "5.4"])
def test_the_columns_are_the_specifications(public_data, version):
    path = public_data / "cdm_spec" / f"OMOP_CDMv{version}_Field_Level.csv"
    with path.open(encoding="latin-1") as file:
        rows = [row for row in csv.DictReader(file) if row["cdmTableName"].lower() in spec.TABLES]
    assert len(rows) > 380
    for row in rows:
        column = row["cdmFieldName"].lower().strip('"')
        field = spec.TABLES[row["cdmTableName"].lower()].field(spec.RENAMED.get(column, column))
        kind = row["cdmDatatype"].lower()
        assert field.type == spec.TYPES["text" if kind.startswith("varchar") else kind]


def test_rows_are_appended_by_name(db):
    warehouse = connect(db, vocab_schema="Vocab")
    labels = pa.table({"person_id": [1], "day": [datetime.date(2020, 1, 2)], "stage": ["a,\n"]})
    with write_cdm(warehouse) as writer:
        writer.append("person", PEOPLE)
        writer.append("person", pa.table({"person_id": [1]}).to_reader())
        writer.append("registry", labels, schema="study")
        writer.create_all()
    assert select(db, "SELECT person_id, year_of_birth FROM cdm.person ORDER BY 1") == [
        (-(2**63), None),
        (1, None),
        (2**63 - 1, 1950),
    ]
    assert select(db, "SELECT * FROM study.registry") == [(1, datetime.date(2020, 1, 2), "a,\n")]
    assert tables(db, "Vocab") == set(spec.VOCABULARY_TABLES)
    assert tables(db) == set(spec.TABLES) - set(spec.VOCABULARY_TABLES)


def test_an_old_cdm_goes_whole_and_only_when_told(db):
    warehouse = connect(db)
    with write_cdm(warehouse) as writer:
        for table in ("person", "death", "concept"):
            writer.create(table)
        writer.append("mine", PEOPLE, schema="cdm")
    with pytest.raises(InputError, match="--replace"), write_cdm(warehouse) as writer:
        writer.append("person", PEOPLE)
    with pytest.raises(KeyboardInterrupt), write_cdm(warehouse, replace=True) as writer:
        writer.append("person", PEOPLE)
        raise KeyboardInterrupt
    assert tables(db) == {"person", "death", "concept", "mine"}
    with write_cdm(warehouse, replace=True) as writer:
        writer.append("person", PEOPLE)
    assert tables(db) == {"person", "mine"}


def test_the_file_reader_draws_no_progress_bar_of_its_own_in_a_notebook():
    # DuckDB takes a program without a file for a notebook.
    program = """
from omopfeat.ingest.workspace import workspace
with workspace(None, thorough=False) as work:
    print(work.stream("SELECT current_setting('enable_progress_bar')").read_all()[0][0])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
