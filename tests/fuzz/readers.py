"""Each reader of users' files: a way to make a damaged file, and all that is done to read one."""

import datetime
import io
import json
import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

from omopfeat.files.atlas import read_concept_set
from omopfeat.files.ranges import read_ranges
from omopfeat.files.tables import read_table
from omopfeat.files.verdicts import read_verdicts
from omopfeat.models.modelfile import ModelFile
from omopfeat.study import Study
from tests.fuzz.mutations import as_json, as_toml, of_array, of_bytes, of_document
from tests.models.test_modelfile import RELEASED, packed, unpacked
from tests.pages import blocks

ROOT = Path(__file__).parents[2]
CODES = """
cohort = { first = "a" }
windows = { all = [-inf, inf] }
icd = { changeover = 2015-10-01 }
[codes.a]
icd9 = ["196", { code = "199.1", name_contains = "metastatic" }]
icd10 = ["C77"]
concepts = [192671, { id = 4, descendants = false, mapped = true }]
source = { SNOMED = ["44054006"] }
atlas = "set.json"
except = { icd9 = ["196.2"], concepts = [5] }
"""
ATLAS = blocks("input-files.md", "json")[0]
COHORT = {
    "person_id": [1001, 2**53, None],
    "index_date": [datetime.date(2020, 1, 15), None, datetime.date(1999, 3, 4)],
    "stage": ["distant", "régional", "distant"],
    "size": [1.5, 1500.0, None],
}
TYPED = """Registry extract
person_id,index_date,stage,size
1001,15/01/2020 11:30 PM,"distant, late",1.5
"1,002",4 March 19,régional,"1,500.25"
1e+05,43845,="007",NA
-9007199254740993,2020-01-15T23:30:00-05:00,,2e3
(4 rows)
"""
VERDICTS = "item;person_id;verdict\nA1;'1152921504606846977;Yes.\nA2;7;non-case\nA3;;?\nA4;9;\n"


@cache
def studies():
    """Each paper's study as it is written, and with all its defaults."""
    paths = sorted(ROOT.glob("synthetic_data/*/study.toml"))
    written = [tomllib.loads(path.read_text("utf-8")) for path in paths]
    return written, [Study.from_file(path).model_dump(mode="json") for path in paths]


def study_file(chance):
    written, whole = studies()
    if chance.random() < 0.2:
        return of_bytes(as_toml(chance.choice(written)), chance)
    document = chance.choice(written)
    if chance.random() < 0.5:  # reaches the keys that no paper sets
        table = chance.choice([key for key, value in whole[0].items() if isinstance(value, dict)])
        changed = of_document({table: chance.choice(whole)[table]}, chance, whole)
        return as_toml(document | changed)
    return as_toml(of_document(document, chance, written))


def code_set(chance):
    if chance.random() < 0.2:
        return of_bytes(CODES.encode(), chance)
    return as_toml(of_document(tomllib.loads(CODES), chance))


def read_study(path):
    path.with_name("set.json").write_text(ATLAS)
    study = Study.from_file(path)
    assert Study.from_dict(json.loads(json.dumps(study.to_dict()))) == study


def concept_set(chance):
    if chance.random() < 0.4:
        return of_bytes(ATLAS.encode(), chance)
    document = of_document(json.loads(ATLAS), chance)
    wrapped = [document, {"expression": document}, {"expression": as_json(document).decode()}]
    return as_json(chance.choice(wrapped))


def read_atlas(path):
    assert all(-(2**63) <= item.concept_id < 2**63 for item in read_concept_set(path))


@cache
def models():
    return [unpacked(path.read_bytes()) for path in sorted(RELEASED.glob("*.omopfeat"))]


def model_file(chance):
    members = dict(chance.choice(models()))
    manifest = json.loads(members["manifest.json"])
    match chance.randrange(6):
        case 0:
            return of_bytes(packed(members), chance)
        case 1:
            members["manifest.json"] = of_bytes(members["manifest.json"], chance)
        case 2:
            members["manifest.json"] = as_json(of_document(manifest, chance))
        case 3:
            donor = json.loads(chance.choice(models())["manifest.json"])["pipeline"]
            pipeline = of_document(manifest["pipeline"], chance, donor)
            members["manifest.json"] = as_json(manifest | {"pipeline": pipeline})
        case _:
            for name in chance.choices([*members][1:], k=chance.choice([1, 2, 3])):
                members[name] = of_array(members[name], chance)
    return packed(members)


def read_model(path):
    """A model that loads gives each row a probability, or refuses to."""
    model = ModelFile.read(path).model
    counts = np.arange(6 * len(model.columns)).reshape(6, -1) ** 2 % 7 // 2
    probabilities = model.predict(sparse.csr_matrix(counts))
    assert probabilities.shape == (6,)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()


@cache
def workbook():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["Registry"], [*COHORT], *zip(*COHORT.values(), strict=True)):
        book.active.append([7 if cell == 2**53 else cell for cell in row])
    book.active.merge_cells("C3:C4")
    book.active["A3"].number_format = "000000"
    book.save(buffer)
    return unpacked(buffer.getvalue())


def workbook_file(chance):
    members = dict(workbook())
    if chance.random() < 0.1:
        return of_bytes(packed(members), chance)
    name = chance.choice([*members, *["xl/worksheets/sheet1.xml"] * 10])
    return packed(members | {name: of_bytes(members[name], chance)})


def parquet(table, **options):
    buffer = io.BytesIO()
    pq.write_table(table, buffer, **options)
    return buffer.getvalue()


def parquet_file(chance):
    columns = {name: pa.array(values) for name, values in COHORT.items()}
    if chance.random() < 0.3:
        kinds = [pa.timestamp("s", "UTC"), pa.duration("ms"), pa.uint64(), pa.float16(), pa.bool_()]
        other = [pa.array([0, 1, None]).cast(kind) for kind in kinds]
        other += [pa.array([value] * 3) for value in (None, [1], {"a": 1}, b"\xff", 1e300, "\0")]
        columns[chance.choice([*columns])] = chance.choice([*other, *columns.values()])
        return parquet(pa.table(columns))
    options = {"use_dictionary": chance.random() < 0.5, "store_schema": chance.random() < 0.2}
    data = bytearray(parquet(pa.table(columns), compression="none", **options))
    for _ in range(chance.choice([1, 2, 4])):  # in place, or the footer would never be found
        data[chance.randrange(4, len(data) - 4)] = chance.choice([0, 1, 127, chance.randrange(256)])
    return bytes(data)


def read_cohort(path):
    sheet = read_table(path, ["person_id", "index_date"])
    columns = [sheet.record_numbers("person_id"), sheet.texts("stage"), sheet.ids("person_id")]
    for column in (*columns, sheet.dates("index_date"), sheet.numbers("size")):
        assert len(column.to_pylist()) == len(sheet)


def text_file(text):
    def make(chance):
        changed = of_bytes(text.encode(), chance)
        return changed.decode("latin-1").encode("utf-16") if chance.random() < 0.1 else changed

    return make


READERS = {
    "study": (study_file, read_study),
    "codes": (code_set, read_study),
    "atlas": (concept_set, read_atlas),
    "model": (model_file, read_model),
    "csv": (text_file(TYPED), read_cohort),
    "xlsx": (workbook_file, read_cohort),
    "parquet": (parquet_file, read_cohort),
    "ranges": (text_file(blocks("input-files.md", "csv ranges")[0]), read_ranges),
    "verdicts": (text_file(VERDICTS), read_verdicts),
}
