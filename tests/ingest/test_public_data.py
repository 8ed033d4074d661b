import csv
import shutil

import pytest

from omopfeat.warehouse import connect
from omopfeat.workflows.load import load
from tests.ingest.tools import assert_adds_up, select


def rows_in(path):
    with path.open(encoding="utf-8", newline="") as file:
        delimiter = "\t" if "\t" in file.readline() else ","
        return sum(1 for row in csv.reader(file, delimiter=delimiter) if row)


def people(db, condition):
    sql = f"SELECT count(DISTINCT person_id) FROM cdm.condition_occurrence WHERE {condition}"
    return select(db, sql)[0][0]


AF = "trim(condition_source_value) = '42731' OR condition_source_value LIKE 'I48%'"


@pytest.mark.parametrize(
    ("engine_name", "folder", "vocab", "known"),
    [
        ("duckdb", "omop/synthea_1k", None, {"condition_concept_id = 381316": 67}),
        ("postgres", "omop/mimic_iv_demo", "oncology_subset", {AF: 31}),
        ("duckdb", "omop/mimic_iv_slice", None, {}),
        ("duckdb", "synthea/2020_1171", None, {}),
        ("duckdb", "synthea/v3.0_27", "for_synthea_v3.0_27", {}),
        ("postgres", "synthea/v3.3_16", "athena_layout.zip", {}),
    ],
)
def test_the_folder_loads_whole(public_data, tmp_path, new_db, engine_name, folder, vocab, known):
    """One reader serves every engine, so each folder goes to just one."""
    db = new_db(engine_name)
    folders = [public_data / folder]
    if vocab:
        folders.append(public_data / "vocabulary" / vocab.removesuffix(".zip"))
        zipped = vocab.endswith(".zip")
        vocab = shutil.make_archive(tmp_path / "v", "zip", folders[1]) if zipped else folders[1]
    report = load(folders[0], connect(db), vocab=vocab)
    assert_adds_up(report, db)
    files = [path for f in folders for path in f.iterdir() if path.name not in report.skipped]
    assert len(files) >= 5
    for name in {path.stem.lower() for path in files}:
        assert report[name].read == sum(rows_in(p) for p in files if p.stem.lower() == name)
    assert {condition: people(db, condition) for condition in known} == known
