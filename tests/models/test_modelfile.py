import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.models import archive
from omopfeat.models.modelfile import ModelFile
from omopfeat.models.stored import STEPS
from tests.models.simulated import run, simulate

RELEASED = Path(__file__).parent / "released"
METRICS = pd.DataFrame({"metric": ["f1", "precision"], "value": [0.1 + 0.2, np.nan]})


def saved(model):
    return ModelFile(model, {}, METRICS, {}).to_bytes()


def unpacked(content):
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        return {name: file.read(name) for name in file.namelist()}


def packed(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def forest():
    return (RELEASED / "v1-rf-pca.omopfeat").read_bytes()


def test_every_model_predicts_the_same_bits_after_loading(every_model):
    matrix, models = every_model
    for trained in models:
        content, X = saved(trained.model), matrix.X[:, trained.kept]
        loaded = ModelFile.from_bytes(content).model
        assert (loaded.predict(X) == trained.model.predict(X)).all()
        assert loaded.threshold == trained.model.threshold
        assert saved(loaded) == content


def test_tables_and_the_study_come_back_exactly(every_model, tmp_path):
    model = every_model[1][0].model
    codes = pd.array(["0250", None, "NA", "=é\n"] + ["1e5"] * (len(model.columns) - 4), dtype="str")
    model = type(model)(**vars(model) | {"columns": model.columns.assign(concept_code=codes)})
    ranges = pd.DataFrame(
        {
            "concept_id": [2**63 - 1, -(2**63)],
            "unit_concept_id": pd.array([2**53 + 1, None], dtype="Int64"),
            "low": [-np.inf, np.nan],
            "high": pd.array([None, 4.0], dtype="Float64"),
        }
    )
    study = {"windows": {"all": [-np.inf, np.inf]}, "ids": [2**63 - 1]}
    path = tmp_path / "model.omopfeat"
    path.write_bytes(ModelFile(model, study, METRICS, {"omopfeat": "1"}, ranges).to_bytes())
    loaded = ModelFile.read(path)
    assert (loaded.study, loaded.provenance) == (study, {"omopfeat": "1"})
    pairs = [
        (loaded.model.columns, model.columns),
        (loaded.metrics, METRICS),
        (loaded.ranges, ranges),
    ]
    for ours, original in pairs:
        pd.testing.assert_frame_equal(ours, original, check_exact=True)


def test_the_files_of_every_release_still_open_and_predict_as_they_did():
    expected, kinds = json.loads((RELEASED / "predictions.json").read_text()), set()
    for name, probabilities in expected.items():
        model = ModelFile.read(RELEASED / name).model
        X = sparse.csr_matrix(np.arange(6 * len(model.columns)).reshape(6, -1) ** 2 % 7 // 2)
        assert model.predict(X) == pytest.approx(probabilities, abs=1e-12)
        voters = getattr(model.pipeline[0], "members", ())
        kinds |= {type(step) for each in (model.pipeline, *voters) for step in each}
    assert kinds == set(STEPS.values()), "add a file that holds the new step"


def test_the_file_holds_no_patient_rows_even_after_smote():
    def members(rows):
        result = run(*simulate(rows, 8)[:2], 0, models=["lasso"], variants=["smote"])
        return unpacked(saved(result.chosen))

    few, many = members(200), members(1000)
    assert list(many) == ["manifest.json", "steps/0/weights"]
    assert len(many["steps/0/weights"]) == 8 * 8
    assert len(many["manifest.json"]) == pytest.approx(len(few["manifest.json"]), abs=200)


def test_a_truncated_file_is_refused(forest):
    for size in [*range(0, len(forest), 97), len(forest) - 1]:
        with pytest.raises(InputError, match="damaged or is not an omopfeat model"):
            ModelFile.from_bytes(forest[:size])


def test_a_changed_byte_is_refused_or_changes_nothing(forest):
    refused = 0
    for position in range(0, len(forest), 29):
        content = bytearray(forest)
        content[position] ^= 0x55
        try:
            assert unpacked(ModelFile.from_bytes(bytes(content)).to_bytes()) == unpacked(forest)
        except InputError:
            refused += 1
    assert refused > len(forest) / 29 / 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(version=2, pipeline="new"), "newer omopfeat.* Upgrade"),
        (lambda m: m.update(format="other"), "format"),
        (lambda m: m.update(threshold=float("nan")), "threshold"),
        (lambda m: m["pipeline"][0].update(kind="pickle"), "unknown step, 'pickle'"),
        (lambda m: m["pipeline"].pop(), "does not end in a probability"),
        (lambda m: m["pipeline"][-1]["numbers"].clear(), "lacks slope"),
        (lambda m: m["pipeline"][-1]["numbers"].update(slope=float("inf")), "not finite"),
        (lambda m: m["pipeline"][0]["shapes"]["weights"].reverse(), "does not fit"),
        (lambda m: m["pipeline"][1]["shapes"].update(left=[2**31 - 1] * 3), "wrong size"),
        (lambda m: m["columns"].pop("key"), "lack a key"),
        (lambda m: m["columns"]["key"].update(type="object"), "unknown type"),
        (lambda m: m["columns"]["key"]["values"].pop(), "differ in length"),
        (lambda m: m["columns"]["concept_id"].update(values=[1.5] * 8), "no Int64"),
        (lambda m: m["columns"]["concept_id"].update(values=[2**63] * 8), "damaged"),
        (lambda m: [column["values"].pop() for column in m["columns"].values()], "does not fit"),
    ],
)
def test_an_edited_manifest_is_refused(forest, edit, message):
    members = unpacked(forest)
    manifest = json.loads(members["manifest.json"])
    edit(manifest)
    with pytest.raises(InputError, match=message):
        ModelFile.from_bytes(packed(members | {"manifest.json": json.dumps(manifest)}))


@pytest.mark.parametrize(
    ("array", "value", "message"),
    [
        ("left", 10**6, "outside its tree"),
        ("left", 0, "outside its tree"),  # a loop
        ("left", -1, "outside its tree"),
        ("right", -1, "outside its tree"),
        ("feature", 3, "feature that the model lacks"),
        ("feature", -2, "feature that the model lacks"),
        ("sizes", 2**31 - 1, "differ in length"),
        ("sizes", 0, "no nodes"),
    ],
)
def test_a_tree_that_would_read_out_of_bounds_is_refused(forest, array, value, message):
    members = unpacked(forest)
    members[f"steps/1/{array}"] = np.int32(value).tobytes() + members[f"steps/1/{array}"][4:]
    with pytest.raises(InputError, match=message):
        ModelFile.from_bytes(packed(members))


def test_other_archives_are_refused(forest):
    for content in (
        packed({"data.pkl": b"."}),
        packed({"manifest.json": "[" * 100_000}),
        packed({"manifest.json": b"\xff\xfe\xfd"}),
        packed(unpacked(forest), zipfile.ZIP_BZIP2),
    ):
        with pytest.raises(InputError, match="is not an omopfeat model"):
            ModelFile.from_bytes(content)


def test_oversized_files_are_refused(forest, tmp_path):
    with pytest.raises(InputError, match="too large"):
        ModelFile.from_bytes(packed(unpacked(forest) | {"steps/1/value": bytes(2**24 + 1)}))
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(archive.MAX_BYTES + 1)
    with pytest.raises(InputError, match="too large"):
        ModelFile.read(tmp_path / "huge")


def test_a_model_that_packs_unusually_well_still_loads(forest, monkeypatch):
    monkeypatch.setattr(archive, "_FREE_EXPANSION", 0)
    study = {"name": "a" * 10**6}
    content = ModelFile(ModelFile.from_bytes(forest).model, study, METRICS, {}).to_bytes()
    assert ModelFile.from_bytes(content).study == study


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(InputError, match="cannot be read: No such file"):
        ModelFile.read(tmp_path / "absent")
    with pytest.raises(InputError, match="is not a file"):
        ModelFile.read(tmp_path)
