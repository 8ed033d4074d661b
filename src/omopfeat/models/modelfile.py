"""The model file: a ZIP of one JSON manifest and the pipeline's arrays as raw numbers.

docs/model-file.md describes the format. Loading builds only the classes in `STEPS`, from numbers
whose types those classes fix, and checks that the steps fit together before any of them runs.
"""

import dataclasses
import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Floats
from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.models import steps
from omopfeat.models.cnn.step import Convolution
from omopfeat.models.fitted import FittedModel
from omopfeat.models.kernel import Kernel
from omopfeat.models.steps import Indices, Pipelines, Shape, Sigmoid, Step
from omopfeat.models.vote import Vote

FORMAT = "omopfeat-model"
VERSION = 1
STEPS: dict[str, type] = {
    "select": steps.Select,
    "weighting": steps.Weighting,
    "present": steps.Present,
    "projection": steps.Projection,
    "linear": steps.Linear,
    "quadratic": steps.Quadratic,
    "trees": steps.Trees,
    "kernel": Kernel,
    "convolution": Convolution,
    "vote": Vote,
    "log_odds": steps.LogOdds,
    "squash": steps.Squash,
    "sigmoid": Sigmoid,
}
MAX_BYTES = 2**31  # of the file, and of its contents once unpacked
MAX_MANIFEST_BYTES = 2**28
_MAX_EXPANSION, _FREE_EXPANSION = 100, 2**26  # a real model unpacks to about 5 times its size
_MANIFEST = "manifest.json"
_ARRAYS: dict[Any, str] = {Floats: "<f8", Indices: "<i4"}
_LARGEST = 1e100  # no fitted number comes near, and sums of products of these stay finite
_CELLS = {
    "str": str,
    "int64": int,
    "Int64": int,
    "float64": float,
    "Float64": float,
    "bool": bool,
    "boolean": bool,
}


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Column(_Strict):
    type: str
    values: list[Any]


class _Member(_Strict):
    kind: str
    numbers: dict[str, float]
    shapes: dict[str, list[Annotated[int, Field(ge=0, le=MAX_BYTES)]]]


class _Step(_Member):
    members: Annotated[
        list[Annotated[list[_Member], Field(max_length=100)]], Field(max_length=100)
    ] = []


class _Manifest(_Strict):
    format: Literal["omopfeat-model"]
    version: Annotated[int, Field(ge=1, le=VERSION)]
    method: str
    window: str
    variant: str
    threshold: Annotated[float, Field(ge=0, le=1)]
    pipeline: Annotated[list[_Step], Field(min_length=1, max_length=1000)]
    study: dict[str, Any]
    provenance: dict[str, Any]
    columns: dict[str, _Column]
    metrics: dict[str, _Column]
    ranges: dict[str, _Column] | None
    learned: dict[str, dict[str, _Column]] = {}
    notice: str | None = None


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model, with the study that made it, its metrics and what its features rely on."""

    model: FittedModel
    study: dict[str, Any]
    metrics: pd.DataFrame
    provenance: dict[str, Any]
    ranges: pd.DataFrame | None = None
    learned: Mapping[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    """The other tables that its features learned, such as spelling groups, by name."""
    notice: str | None = None
    """Says so if the file holds words from notes."""

    @property
    def holds_patient_rows(self) -> bool:
        """Whether the model has an RBF SVM's support vectors, which only its study can allow."""
        own = self.model.pipeline
        voters = [each for step in own if isinstance(step, Vote) for each in step.members]
        return any(isinstance(step, Kernel) for each in (own, *voters) for step in each)

    def to_bytes(self) -> bytes:
        """The file's contents, which are the same each time for the same model."""
        members: dict[str, bytes] = {}
        model = self.model
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "method": model.method,
            "window": model.window,
            "variant": model.variant,
            "threshold": model.threshold,
            "pipeline": _write_steps(model.pipeline, "steps", members),
            "study": self.study,
            "provenance": self.provenance,
            "columns": _write_table(model.columns),
            "metrics": _write_table(self.metrics),
            "ranges": None if self.ranges is None else _write_table(self.ranges),
        }
        if self.learned:
            manifest["learned"] = {n: _write_table(self.learned[n]) for n in sorted(self.learned)}
        if self.notice:
            manifest["notice"] = self.notice
        members = {_MANIFEST: json.dumps(manifest).encode()} | members
        size = sum(map(len, members.values()))
        if size > MAX_BYTES or len(members[_MANIFEST]) > MAX_MANIFEST_BYTES:
            raise InputError(
                f"The model takes {size:,} bytes, which is too large for a model file. Lower "
                "n_estimators, or raise min_samples_leaf or min_prevalence."
            )
        packed = _zip(members, zipfile.ZIP_DEFLATED)
        return packed if size <= _allowance(len(packed)) else _zip(members, zipfile.ZIP_STORED)

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "The model file") -> "ModelFile":
        """Load a model. `name` is how an error speaks of the file."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                manifest = _read_manifest(archive, len(content), name)
                pipeline = _read_steps(manifest.pipeline, "steps", archive)
            model = FittedModel(
                manifest.method,
                manifest.window,
                manifest.variant,
                manifest.threshold,
                _read_table(manifest.columns),
                pipeline,
            )
            _check(model)
            metrics = _read_table(manifest.metrics)
            ranges = None if manifest.ranges is None else _read_table(manifest.ranges)
            learned = {key: _read_table(table) for key, table in manifest.learned.items()}
            return cls(
                model,
                manifest.study,
                metrics,
                manifest.provenance,
                ranges,
                learned,
                manifest.notice,
            )
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except (zipfile.BadZipFile, zlib.error, EOFError):
            problem = "it is truncated, corrupted or not a ZIP archive"
        except (ValueError, TypeError, LookupError, OverflowError, RuntimeError) as error:
            problem = str(error)
        raise InputError(
            f"{name} is damaged or is not an omopfeat model: {problem[:200]}. Get a fresh copy of "
            "the model.omopfeat that `omopfeat run --out` wrote."
        )

    @classmethod
    def read(cls, path: Path | str) -> "ModelFile":
        path = Path(path)
        name = f"The model file {path}"
        try:
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is not a file. Give the path of a model.omopfeat.")
            if path.stat().st_size > MAX_BYTES:
                raise _too_large(name)
            return cls.from_bytes(path.read_bytes(), name)
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from None


def _zip(members: dict[str, bytes], compression: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()


def _allowance(packed: int) -> int:
    """How many bytes a file of this size may unpack to."""
    return min(MAX_BYTES, max(_FREE_EXPANSION, _MAX_EXPANSION * packed))


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is too large: a model is at most {MAX_BYTES // 2**30} GiB, and unpacks to at most "
        f"{_MAX_EXPANSION} times its size. omopfeat did not write it; check where it came from."
    )


def _unpack(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.NameToInfo:
        raise ValueError(f"it has no {name}")
    member = archive.getinfo(name)
    # Only these two stop at the declared size, whatever the packed bytes would expand to.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by an unknown method")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _read_manifest(archive: zipfile.ZipFile, packed: int, name: str) -> _Manifest:
    members = archive.infolist()
    if sum(member.file_size for member in members) > _allowance(packed) or any(
        member.filename == _MANIFEST and member.file_size > MAX_MANIFEST_BYTES for member in members
    ):
        raise _too_large(name)
    match manifest := json.loads(_unpack(archive, _MANIFEST)):
        case {"format": "omopfeat-model", "version": int(version)} if version > VERSION:
            raise InputError(
                f"{name} comes from a newer omopfeat: its format is version {version}, and this "
                f"release reads up to version {VERSION}. Upgrade omopfeat."
            )
    return _Manifest.model_validate(manifest)


def _write_steps(pipeline: Sequence[Step], folder: str, members: dict[str, bytes]) -> list[Any]:
    return [_write_step(step, f"{folder}/{n}", members) for n, step in enumerate(pipeline)]


def _write_step(step: Any, folder: str, members: dict[str, bytes]) -> dict[str, Any]:
    if isinstance(step, Kernel) and not step.shared:
        raise InputError(
            "An RBF SVM's support vectors are patients' rows, so it is not written to a file. "
            "To allow that, set share_patient_rows = true in [training.settings.rbf_svm]."
        )
    numbers, shapes, nested = {}, {}, {}
    for field in fields(step):
        value = getattr(step, field.name)
        if field.type in _ARRAYS:
            shapes[field.name] = value.shape
            members[f"{folder}/{field.name}"] = value.astype(_ARRAYS[field.type]).tobytes()
        elif field.type == Pipelines:
            nested["members"] = [
                _write_steps(each, f"{folder}/{n}", members) for n, each in enumerate(value)
            ]
        else:
            numbers[field.name] = float(value)
    [kind] = (kind for kind, step_class in STEPS.items() if type(step) is step_class)
    return {"kind": kind, "numbers": numbers, "shapes": shapes} | nested


def _read_steps(
    saved: Sequence[_Member], folder: str, archive: zipfile.ZipFile
) -> tuple[Step, ...]:
    return tuple(_read_step(step, f"{folder}/{n}", archive) for n, step in enumerate(saved))


def _read_step(saved: _Member, folder: str, archive: zipfile.ZipFile) -> Step:
    if saved.kind not in STEPS:
        raise ValueError(f"it has an unknown step, {saved.kind!r}")
    values: dict[str, Any] = {}
    for field in fields(STEPS[saved.kind]):
        if field.type == Pipelines:
            nested = enumerate(saved.members if isinstance(saved, _Step) else [])
            values[field.name] = tuple(
                _read_steps(each, f"{folder}/{n}", archive) for n, each in nested
            )
            continue
        if field.name not in (saved.shapes if field.type in _ARRAYS else saved.numbers):
            raise ValueError(f"its {saved.kind} step lacks {field.name}")
        if field.type in _ARRAYS:
            content = _unpack(archive, f"{folder}/{field.name}")
            array = np.frombuffer(content, _ARRAYS[field.type])
            if array.size != math.prod(saved.shapes[field.name]):
                raise ValueError(f"its {saved.kind} step's {field.name} has the wrong size")
            values[field.name] = array.reshape(saved.shapes[field.name])
        else:
            values[field.name] = saved.numbers[field.name]
        if not (np.abs(values[field.name]) < np.float64(_LARGEST)).all():
            raise ValueError(f"its {saved.kind} step's {field.name} is not finite")
    step: Step = STEPS[saved.kind](**values)
    return step


def _check(model: FittedModel) -> None:
    for column, kind in COLUMN_TYPES.items():
        if column not in model.columns or model.columns[column].dtype != kind:
            raise ValueError(f"its features lack a {column} of type {kind}")
    shape: Shape = (len(model.columns),)
    for step in model.pipeline:
        shape = step.check(shape)
    if not isinstance(model.pipeline[-1], Sigmoid):
        raise ValueError("its pipeline does not end in a probability")


def _write_table(frame: pd.DataFrame) -> dict[str, Any]:
    columns = {}
    for name, column in frame.items():
        kind = column.dtype.name
        if kind not in _CELLS:  # narrower numbers, and text held as objects or categories
            kind = {"i": "Int64", "u": "Int64", "f": "float64"}.get(column.dtype.kind, "str")
        values = column.astype(kind).astype(object)
        columns[name] = {"type": kind, "values": values.where(column.notna(), None).tolist()}
    return columns


def _read_table(columns: dict[str, _Column]) -> pd.DataFrame:
    arrays = {}
    for name, column in columns.items():
        if column.type not in _CELLS:
            raise ValueError(f"its column {name!r} has an unknown type")
        cell: Any = _CELLS[column.type] | None
        values = TypeAdapter(list[cell]).validate_python(column.values, strict=True)
        arrays[name] = pd.array(values, dtype=column.type)
    return pd.DataFrame(arrays)
