"""Files that once crashed a reader, got past it, or took far more than their size suggests."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from omopfeat.files import workbook as workbooks
from omopfeat.files.tables import read_table
from omopfeat.models.modelfile import ModelFile
from tests.fuzz.caps import refusal
from tests.fuzz.mutations import as_json
from tests.fuzz.readers import (
    parquet,
    read_atlas,
    read_cohort,
    read_model,
    read_study,
    workbook,
)
from tests.models.test_modelfile import RELEASED, packed, unpacked

START = 'cohort = { table = "a.b" }\nwindows = { all = [-inf, inf] }\n'


@pytest.fixture
def told(tmp_path):
    def message(read, content):
        path = tmp_path / "damaged"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return refusal(read, path) or "it is read"

    return message


def each(cases):
    """Cases by name. A large file is given as a function, so that collecting tests stays quick."""
    return pytest.mark.parametrize(("make", "message"), cases.values(), ids=cases)


def names(pattern, count=20_000):
    return ", ".join(pattern.format(n) for n in range(count))


@each(
    {
        "a key of many parts": (lambda: "a" + ".a" * 100_000 + " = 1", "nested too deeply"),
        "of quoted parts": (lambda: "[a" + ' . \'a\'."\\""' * 50_000 + "]", "nested too deeply"),
        "nested lists": (lambda: "name = " + "[" * 300 + "]" * 300, "nested too deeply"),
        "a hexadecimal": (lambda: "name = 0x" + "f" * 5000, "hundreds of digits"),
        "a decimal": (lambda: "name = " + "9" * 5000, "hundreds of digits"),
        "a long key": (lambda: "x" * 100_000 + " = 1", "unknown key 'xx.* Choose from"),
        "many variants": (
            lambda: "training.variants = [" + names('"v{}"') + "]",
            "training.variants: .*at most 200",
        ),
        "many sets": (
            lambda: "training.feature_sets = {" + names("s{} = {{}}", 5000) + "}",
            "training.feature_sets: .*at most 200",
        ),
        "a tiny alpha": (lambda: "discovery.alpha = 1e-320", "discovery.alpha: "),
        "a NUL in a path": (lambda: 'notes.tagger = "a\\u0000"', "notes.tagger: .* is no path"),
        "no table": (lambda: "features = 1", "features: this is a table"),
        "no type of note": (lambda: "notes.types = [1.5]", "notes.types: 1.5 is no type"),
        "no ranges": (lambda: "features.fallback_ranges = 1", "fallback_ranges: 1 is no path"),
        "a number for a date": (lambda: "icd.changeover = 0", "0 is not a date"),
        "a huge count": (lambda: f"training.pca_components = {2**64}", "pca_components: "),
    }
)
def test_studies(told, make, message):
    assert re.search(message, told(read_study, START + make()))


@each(
    {
        "a nested flag": (
            lambda: (
                '{"items": [{"concept": {"CONCEPT_ID": 1}, "isExcluded": %s}]}'
                % ("[" * 500 + "]" * 500)
            ),
            "nested too deeply",
        ),
        "NaN": (lambda: '{"items": [{"concept": {"CONCEPT_ID": NaN}}]}', "nan is not a concept"),
        "a long flag": (
            lambda: json.dumps({"items": [{"concept": {"conceptId": 1}, "map" * 1000: 1}]}),
            "is not a flag",
        ),
    }
)
def test_concept_sets(told, make, message):
    assert re.search(message, told(read_atlas, make()))


def model(*steps, edit=None):
    """A file of eight features, whose steps are (kind, numbers, arrays) before the sigmoid."""
    saved = json.loads(unpacked((RELEASED / "v1-rf-pca.omopfeat").read_bytes())["manifest.json"])
    steps = steps or [("linear", {"offset": 0}, {"weights": np.ones(8)})]
    members, saved["pipeline"] = {}, []
    for n, (kind, numbers, arrays) in enumerate(
        [*steps, ("sigmoid", {"slope": 1, "offset": 0}, {})]
    ):
        shapes = {name: array.shape for name, array in arrays.items()}
        saved["pipeline"].append({"kind": kind, "numbers": numbers, "shapes": shapes})
        members |= {f"steps/{n}/{name}": array.tobytes() for name, array in arrays.items()}
    if edit:
        edit(saved)
    return packed(members | {"manifest.json": as_json(saved)})


def projection(weights):
    return "projection", {}, {"weights": weights, "offsets": np.zeros(weights.shape[1])}


def linear(weights):
    return "linear", {"offset": 0}, {"weights": weights}


def stumps(count):
    leaves = dict.fromkeys(("left", "right"), np.full(count, -1, np.int32))
    arrays = {"sizes": np.ones(count, np.int32), "feature": np.zeros(count, np.int32)}
    return "trees", {"offset": 0}, arrays | leaves | {"value": np.zeros(count)}


def kernel(starts):
    vectors = {"values": np.zeros(0), "columns": np.zeros(0, np.int32), "starts": np.int32(starts)}
    arrays = vectors | {"factors": np.ones(8), "weights": np.ones(len(starts) - 1)}
    return "kernel", {"gamma": 1, "offset": 0, "shared": 1}, arrays


def column(name, kind, value):
    return lambda saved: saved["columns"].update({name: {"type": kind, "values": [value] * 8}})


@each(
    {
        "components beyond a float": (
            lambda: model(projection(np.full((8, 2), 9e39)), linear(np.array([1.0, -1.0]))),
            "it is read",
        ),
        "a wide projection of nothing": (
            lambda: model(
                ("select", {}, {"positions": np.zeros(0, np.int32)}),
                projection(np.zeros((0, 100_000))),
                linear(np.zeros(100_000)),
            ),
            "more components than features",
        ),
        "many trees": (lambda: model(stumps(100_001)), "over 100,000 trees"),
        "vectors that end before they start": (lambda: model(kernel([0, 10**9, 0])), "kernel"),
        "many vectors": (lambda: model(kernel([0] * 100_002)), "kernel"),
        "many dimensions": (
            lambda: model(
                edit=lambda m: m["pipeline"][0]["shapes"].update(weights=[2**30] * 10**5)
            ),
            "at most 3",
        ),
        "many tables": (
            lambda: model(edit=lambda m: m.update(learned=dict.fromkeys(range(10**4), {}))),  # noqa: RUF024
            "learned: .*at most 100",
        ),
        "half a character": (
            lambda: model(edit=lambda m: m.update(provenance={"a": "\ud800"})),
            "not valid JSON",
        ),
        "a NUL in a name": (lambda: model(edit=lambda m: m.update(method="\0")), "method"),
        "a feature with no key": (lambda: model(edit=column("key", "str", None)), "no domain, key"),
        "weeks as text": (lambda: model(edit=column("bin", "str", "a")), "bin of type Int64"),
        "a missing truth": (lambda: model(edit=column("a", "bool", None)), "is no bool"),
    }
)
def test_models(told, make, message):
    assert re.search(message, told(read_model, make()))


def test_members_cannot_share_their_packed_bytes(told):
    content = model()
    entry = content.index(zipfile.stringCentralDir)
    larger = content[: entry + 20] + len(content).to_bytes(4, "little") + content[entry + 24 :]
    assert "corrupted" in told(ModelFile.read, larger)


def read_ids(path):
    assert read_table(path, ["person_id"]).texts("person_id").null_count == 0


def sheet(rows, texts=("person_id",), last="A"):
    """A workbook whose header ends in the column `last`, above the XML of some rows."""
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    header = f'<c r="{last}1" t="inlineStr"><is><t>{texts[0]}</t></is></c>'
    body = f'<worksheet {space}><sheetData><row r="1">{header}</row>{rows}</sheetData></worksheet>'
    strings = "".join(f"<si><t>{text}</t></si>" for text in texts)
    listed = (
        b'<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-'
        b'officedocument.spreadsheetml.sharedStrings+xml"/></Types>'
    )
    return packed(
        workbook()
        | {
            "[Content_Types].xml": workbook()["[Content_Types].xml"].replace(b"</Types>", listed),
            "xl/worksheets/sheet1.xml": body,
            "xl/sharedStrings.xml": f"<sst {space}>{strings}</sst>",
        }
    )


def sheets(count):
    parts = workbook()
    listed = re.sub(rb"<sheet [^>]*>", lambda one: one[0] * count, parts["xl/workbook.xml"])
    return packed(parts | {"xl/workbook.xml": listed})


def repeated(text, times):
    values = pa.DictionaryArray.from_arrays(np.zeros(times, np.int32), [text])
    return parquet(pa.table({"person_id": values}), store_schema=False)


@each(
    {
        "a quote as delimiter": (lambda: 'sep="\nperson_id\n1\n', "it is read"),
        "one name over and over": (lambda: "person_id," * 5000 + "\n1" * 100_000, "5000 columns"),
        "a far row": (lambda: sheet(f'<row r="{10**9}"><c><v>1</v></c></row>'), "ends at row"),
        "a far header": (lambda: sheet('<row><c r="XFD2"/></row>' * 10**4, last="XFD"), "cells"),
        "a shared text": (
            lambda: sheet('<row><c t="s"><v>1</v></c></row>' * 10**4, ["person_id", "a" * 10**6]),
            "over 250 MB of text",
        ),
        "a huge number": (lambda: sheet(f"<row><c><v>{10**400}</v></c></row>"), "is damaged"),
        "a dictionary's text": (lambda: repeated("a" * 10**5, 10**5), "over 250 MB of text"),
        "deltas": (
            lambda: parquet(
                pa.table({"person_id": ["1", "12"]}),
                use_dictionary=False,
                column_encoding="DELTA_BYTE_ARRAY",
            ),
            "it is read",
        ),
        "two columns of one name": (
            lambda: parquet(pa.table([[1], [2]], ["person_id", "person_id"])),
            "2 columns called 'person_id'",
        ),
        "many sheets": (lambda: sheets(10_000), "over 1,000 sheets"),
    }
)
def test_tables(told, monkeypatch, make, message):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 10**6)
    assert re.search(message, told(read_ids, make()))


def test_a_damaged_chunk_does_not_abort_python(told):
    content = Path(__file__).with_name("damaged_chunk.parquet").read_bytes()
    assert "Export it again" in told(read_cohort, content)
