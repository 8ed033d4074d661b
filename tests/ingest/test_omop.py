import os
import shutil
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, date, datetime

import duckdb
import pyarrow as pa
import pytest

from omopfeat.errors import InputError
from omopfeat.warehouse import connect
from omopfeat.workflows.load import load
from tests.ingest.tools import assert_adds_up, select, tables, write

HEADER = (
    "person_id,measurement_concept_id,measurement_date,value_as_number,measurement_source_value"
)
CLEAN = f"{HEADER}\n1,100000,2020-01-13,1.5,250.00\n-2,0,2020-02-01,,007\n"
ROWS = [(1, 100000, date(2020, 1, 13), 1.5, "250.00"), (-2, 0, date(2020, 2, 1), None, "007")]
READ = f"SELECT {HEADER} FROM cdm.measurement ORDER BY 1 DESC"
PARQUET = pa.table(list(zip(*ROWS, strict=True)), names=HEADER.split(","))
CONCEPT = "concept_id\tconcept_name\tstandard_concept\tvalid_start_date\n"


def dated(first, second):
    return CLEAN.replace("2020-01-13", first).replace("2020-02-01", second)


def with_column(name, values):
    return PARQUET.set_column(PARQUET.column_names.index(name), name, values)


@pytest.fixture
def duck(new_db):
    return new_db("duckdb")


SPELLINGS = {
    "upper case, tabs and gzip": {"MEASUREMENT.TSV.GZ": CLEAN.upper().replace(",", "\t")},
    "a byte order mark and CRLF": {"measurement.csv": "\ufeff" + CLEAN.replace("\n", "\r\n")},
    "mixed line ends": {"measurement.csv": CLEAN.replace("\n", "\r\n", 1)},
    "line ends that change late": {"measurement.csv": CLEAN + ",,,,\n" * 3000 + ",,,,\r\n"},
    "a title and blank rows": {"measurement.csv": f'Export "2020\r\n\n{CLEAN}\n,,,,\n'},
    "spaces after commas": {"measurement.csv": CLEAN.replace(",", ", ").replace("007", '"007"')},
    "decimal commas": {"measurement.csv": CLEAN.replace(",", ";").replace("1.5", "1,5")},
    "R's numbers": {"measurement.csv": CLEAN.replace("100000", "1e+05").replace(",,", ",NA,")},
    "day first": {"measurement.csv": dated("13.01.2020", "01.02.2020")},
    "month first": {"measurement.csv": dated("1/13/2020 11:30 PM", "2/1/2020")},
    "an empty first cell": {
        "measurement.csv": "range_low" + "".join(f",{line}" for line in CLEAN.splitlines(True))
    },
    "only a datetime": {"measurement.csv": CLEAN.replace("_date", "_datetime")},
    "parts": {
        "measurement/a[1].csv": CLEAN.rpartition("-2")[0],
        "measurement/year=2020/b.parquet": PARQUET.slice(1).select([4, 3, 2, 1, 0]),
        "measurement/empty.csv": "",
        "measurement/_SUCCESS": "",
    },
    "float ids": {"measurement.parquet": with_column("person_id", pa.array([1.0, -2.0]))},
    "moments": {
        "measurement.parquet": with_column(
            "measurement_date",
            pa.array([datetime(2020, 1, 13, 23, tzinfo=UTC), datetime(2020, 2, 1, tzinfo=UTC)]),
        )
    },
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(tmp_path, duck, name):
    report = load(write(tmp_path, SPELLINGS[name]), connect(duck))
    assert select(duck, READ) == ROWS
    assert (report["measurement"].read, report["measurement"].unmapped) == (2, 1)


def test_values_arrive_unchanged(tmp_path, db):
    text = 'Line one,\r\n"two"\n\\.\né' + "x" * 3_000_000
    quoted = text.replace('"', '""')
    files = {
        "note.csv": f'note_text,NOTE_DATE,Person_Id,site\n"{quoted}",2201-01-01,{-(2**63)},NA\n',
        "visit_occurrence.csv": "person_id,visit_concept_id,visit_start_date,"
        f"discharge_to_source_value\n{2**63 - 1},1,2020-01-01,04119  \n",
        "notes.txt": "not a table",
    }
    report = load(write(tmp_path, files), connect(db))
    assert select(db, "SELECT person_id, note_text, site, note_id FROM cdm.note") == [
        (-(2**63), text, "NA", None)
    ]
    assert select(db, "SELECT person_id, discharged_to_source_value FROM cdm.visit_occurrence") == [
        (2**63 - 1, "04119  ")
    ]
    assert report.skipped == ["notes.txt"]
    assert "site" in str(report.findings[0])


@pytest.mark.parametrize(
    ("row", "place"),
    [
        ("1.5,1,2020-01-01,,", "line 6, column person_id: '1.5'"),
        ("1,1,2020-02-30,,", "line 6, column measurement_date"),
        ("1,1,01/02/2020,,", "line 6, column measurement_date.*--date-order"),
        ('1,1,2020-01-01,"1,234",', "line 6, column value_as_number"),
        ("1,1,2020-01-01,,a\0", "line 6, column measurement_source_value"),
        ("1,1,2020-01-01,1,5,", "line 6, after column measurement_source_value"),
        ("1,1,2020-01-01", "line 6, column value_as_number"),
        ('1,1,2020-01-01,,"open\n2,1,2020-01-01,,', "line 6: a quoted value"),
        ("1,1,2020-01-01,,é\n1,1,2020-01-01,,\udce9", "line 7: the text is not UTF-8"),
    ],
)
def test_a_bad_row_is_named(tmp_path, duck, row, place):
    text = f'{HEADER}\n1,1,2020-01-01,,"two\nlines"\n\n,,,,\n{row}\n'
    write(tmp_path, {"measurement.csv": text.encode(errors="surrogateescape")})
    with pytest.raises(InputError, match=f"measurement.csv, {place}"):
        load(tmp_path, connect(duck))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": ""}, "no OMOP table"),
        ({"omop.duckdb": ""}, "--db"),
        ({"person.csv": "", "measurement_000000000001.csv": ""}, "folder named measurement"),
        ({"person.csv": "", "PERSON (1).csv": ""}, "part or a copy of the table person"),
        ({"person.csv": "person_id\n7\n-8805478484003280000\n"}, "line 3.*has rounded them"),
        ({"person.csv": "", "patients.csv": ""}, "both"),
        ({"measurement.csv": CLEAN, "measurement.parquet": PARQUET}, "both hold"),
        ({"measurement/a.csv": CLEAN, "measurement/b.csv.bz2": ""}, "b.csv.bz2"),
        ({"measurement.csv": CLEAN.replace("person_id", "patient")}, "no column person_id"),
        ({"measurement.csv": CLEAN.replace("value_as_number", "PERSON_ID")}, "two columns"),
        ({"measurement/range_low=1/a.parquet": PARQUET}, "range_low only in the name"),
        ({"measurement.parquet": CLEAN}, "not a Parquet file"),
        (
            {"measurement.parquet": with_column("person_id", pa.array([1.0, 2.0**60]))},
            "row 2, column person_id",
        ),
        (
            {"measurement.parquet": with_column("measurement_source_value", pa.array([250.0, 1]))},
            "row 1, column measurement_source_value.*as a float",
        ),
    ],
)
def test_a_folder_that_could_mislead_is_refused(tmp_path, duck, files, message):
    with pytest.raises(InputError, match=message):
        load(write(tmp_path, files), connect(duck))


def test_date_order_settles_what_the_file_cannot(tmp_path, duck):
    write(tmp_path, {"measurement.csv": dated("2020-01-13", "01/02/2020")})
    load(tmp_path, connect(duck), date_order="dmy")
    assert select(duck, READ) == ROWS


def test_a_failure_far_into_a_file_changes_nothing(tmp_path, db, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(write(tmp_path / "tmp", {"keep": ""})))
    load(write(tmp_path / "old", {"measurement.csv": CLEAN}), connect(db))
    rows = f"{HEADER}\n" + "1,1,2020-01-01,,\n" * 70_000
    new = write(
        tmp_path / "new",
        {"person.csv": "person_id\n1\n", "measurement.csv.gz": rows + "1,x,2020-01-01,,\n"},
    )
    with pytest.raises(InputError, match="line 70002, column measurement_concept_id"):
        load(new, connect(db), replace=True)
    packed = write(new, {"measurement.csv.gz": rows}) / "measurement.csv.gz"
    packed.write_bytes(packed.read_bytes()[:-200])
    with pytest.raises(InputError, match="cut short"):
        load(new, connect(db), replace=True)
    assert (tables(db), select(db, READ)) == ({"measurement"}, ROWS)
    assert [path.name for path in (tmp_path / "tmp").iterdir()] == ["keep"]


def test_a_killed_load_changes_nothing(tmp_path, db):
    load(write(tmp_path / "old", {"measurement.csv": CLEAN}), connect(db))
    new = write(tmp_path / "new", {"person.csv": "person_id\n1\n"})
    script = (
        "import os, sys, omopfeat, omopfeat.cdm.writing as w, omopfeat.workflows.load as job\n"
        "w.CdmWriter.finish = lambda self: os.kill(os.getpid(), 9)\n"
        "job.load(sys.argv[1], omopfeat.connect(sys.argv[2]), replace=True)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    killed = subprocess.run([sys.executable, "-c", script, new, db], env=environment)
    assert killed.returncode == -signal.SIGKILL
    assert (tables(db), select(db, READ)) == ({"measurement"}, ROWS)
    assert next(tmp_path.glob("omopfeat-load-*")).stat().st_mode & 0o777 == 0o700


def test_replace_leaves_nothing_of_the_old_cdm(tmp_path, db):
    person = {"person.csv": "person_id\n1\n"}
    load(write(tmp_path / "old", {"measurement.csv": CLEAN, **person}), connect(db))
    with pytest.raises(InputError, match="--replace"):
        load(write(tmp_path / "new", person), connect(db))
    report = load(tmp_path / "new", connect(db), replace=True)
    assert tables(db) == {"person"}
    assert "measurement" in str(report.findings[0])


def test_vocab_wins_and_the_folders_own_concepts_stay(tmp_path, db):
    names = ['"Linked to" attribute', 'tube 5"', '"open', "NA"]
    rows = "".join(f"{n}\t{name}\t\t19700101\n" for n, name in enumerate(names))
    athena = write(tmp_path / "athena", {"download/CONCEPT.csv": CONCEPT + rows})
    archive = shutil.make_archive(tmp_path / "vocabulary", "zip", athena)
    own = "concept_id,concept_name,standard_concept\n1,old,S\n2000000001,local,NULL\n"
    report = load(write(tmp_path / "omop", {"concept.csv": own}), connect(db), vocab=archive)
    found = select(db, "SELECT concept_name, standard_concept FROM cdm.concept ORDER BY concept_id")
    assert found == [(name, None) for name in [*names, "local"]]
    assert (report["concept"].read, report["concept"].superseded) == (6, 1)
    assert_adds_up(report, db)


def test_parquet_can_stay_in_place(tmp_path, duck):
    write(tmp_path, {"measurement/0.parquet": PARQUET, "person.csv": "person_id\n1\n"})
    assert_adds_up(load(tmp_path, connect(duck), in_place=True), duck)
    assert select(duck, READ) == ROWS
    write(tmp_path, {"measurement/0.parquet": PARQUET.slice(1)})
    assert select(duck, READ) == ROWS[1:]
    write(tmp_path, {"measurement/0.parquet": with_column("value_as_number", pa.array(["1", "x"]))})
    with pytest.raises(InputError, match="row 2, column value_as_number"):
        load(tmp_path, connect(duck), in_place=True, replace=True)


def test_tables_are_quick_to_read_by_person(tmp_path, db, engine):
    load(write(tmp_path, {"measurement.csv": CLEAN}), connect(db))
    if engine == "duckdb":
        assert select(db, "SELECT person_id FROM cdm.measurement ORDER BY rowid") == [(-2,), (1,)]
        return
    indexes = select(db, "SELECT indexdef FROM pg_indexes WHERE schemaname = 'cdm'")
    assert {text.split()[-1] for (text,) in indexes} == {"(person_id)", "(measurement_concept_id)"}
    assert select(db, "SELECT 1 FROM pg_stats WHERE schemaname = 'cdm'")


def test_a_notebooks_connection_keeps_its_settings(tmp_path, duck):
    with duckdb.connect(duck, config={}) as mine:
        mine.execute("SET memory_limit = '3GiB'; SET threads = 1")
        with pytest.raises(InputError, match="line 3"):
            load(write(tmp_path, {"person.csv": "person_id\n1\nx\n"}), connect(duck))
        load(write(tmp_path, {"person.csv": "person_id\n1\n"}), connect(duck))
        settings = "SELECT current_setting('memory_limit'), current_setting('threads')"
        assert mine.execute(settings).fetchall() == [("3.0 GiB", 1)]


@pytest.mark.parametrize(
    ("encoding", "plain_rows"), [("utf-16", 1), ("cp1252", 1), ("cp1252", 2_500), ("utf-8", 2_500)]
)
def test_files_as_windows_saves_them(tmp_path, duck, encoding, plain_rows):
    rows = [HEADER, *["1,1,2020-01-01,,a"] * plain_rows, '2,1,2020-01-01,,"µg €"']
    write(tmp_path, {"measurement.csv": "\r\n".join(rows).encode(encoding)})
    report = load(tmp_path, connect(duck))
    values = "SELECT measurement_source_value, count(*) FROM cdm.measurement GROUP BY 1 ORDER BY 1"
    assert select(duck, values) == [("a", plain_rows), ("µg €", 1)]
    assert any("Windows-1252" in f.message for f in report.findings) == (encoding == "cp1252")


def test_a_shared_vocabulary_is_replaced_only_by_a_vocabulary_alone(tmp_path, db):
    warehouse = connect(db, vocab_schema="vocab")
    load(write(tmp_path / "athena", {"concept.csv": "concept_id\n1\n"}), warehouse)
    folders = {
        "synthea": {"patients.csv": "Id,BIRTHDATE\na,2000-01-01\n"},
        "omop": {"person.csv": "person_id\n1\n", "concept.csv": "concept_id\n2\n"},
    }
    for name, files in folders.items():
        with pytest.raises(InputError, match="other CDMs may share"):
            load(write(tmp_path / name, files), warehouse, replace=True)
    load(write(tmp_path / "plain", {"person.csv": "person_id\n1\n"}), warehouse, replace=True)
    assert select(db, "SELECT concept_id FROM vocab.concept") == [(1,)]
    load(write(tmp_path / "newer", {"concept.csv": "concept_id\n3\n"}), warehouse, replace=True)
    assert select(db, "SELECT concept_id FROM vocab.concept") == [(3,)]
