"""How a model file stores steps and tables: as JSON, with the steps' arrays as raw numbers.

Reading builds only the classes in `STEPS`, from numbers whose types those classes fix. It raises
ValueError for anything else.
"""

import math
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Floats
from omopfeat.models import steps
from omopfeat.models.kernel import Kernel
from omopfeat.models.learners.cnn.step import Convolution
from omopfeat.models.steps import Indices, Pipelines, Step
from omopfeat.models.vote import Vote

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
    "sigmoid": steps.Sigmoid,
}
_KINDS = {step_class: kind for kind, step_class in STEPS.items()}
_ARRAYS: dict[Any, str] = {Floats: "<f8", Indices: "<i4"}
_LARGEST = 1e40  # no fitted number comes near, and the sums of products in a pipeline stay finite
_CELLS = {
    "str": str,
    "int64": int,
    "Int64": int,
    "float64": float,
    "Float64": float,
    "bool": bool,
    "boolean": bool,
}


Members = dict[str, bytes]
Few = Field(max_length=100)


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Column(Strict):
    type: str
    values: list[Any]


class _Voter(Strict):
    kind: str
    numbers: Annotated[dict[str, float], Few]
    shapes: Annotated[
        dict[str, Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(max_length=3)]], Few
    ]


class SavedStep(_Voter):
    members: Annotated[list[Annotated[list[_Voter], Few]], Few] = []


SavedTable = Annotated[dict[str, _Column], Few]


def write_steps(pipeline: Sequence[Step], folder: str, members: Members) -> list[Any]:
    return [_write_step(step, f"{folder}/{n}", members) for n, step in enumerate(pipeline)]


def _write_step(step: Any, folder: str, members: Members) -> dict[str, Any]:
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
                write_steps(each, f"{folder}/{n}", members) for n, each in enumerate(value)
            ]
        else:
            numbers[field.name] = float(value)
    return {"kind": _KINDS[type(step)], "numbers": numbers, "shapes": shapes} | nested


def read_steps(saved: Sequence[_Voter], folder: str, members: Members) -> tuple[Step, ...]:
    return tuple(_read_step(step, f"{folder}/{n}", members) for n, step in enumerate(saved))


def _read_step(saved: _Voter, folder: str, members: Members) -> Step:
    if saved.kind not in STEPS:
        raise ValueError(f"it has an unknown step, {saved.kind!r}")
    values: dict[str, Any] = {}
    for field in fields(STEPS[saved.kind]):
        if field.type == Pipelines:
            nested = enumerate(saved.members if isinstance(saved, SavedStep) else [])
            values[field.name] = tuple(
                read_steps(each, f"{folder}/{n}", members) for n, each in nested
            )
            continue
        if field.name not in (saved.shapes if field.type in _ARRAYS else saved.numbers):
            raise ValueError(f"its {saved.kind} step lacks {field.name}")
        if field.type in _ARRAYS:
            content, shape = members.get(f"{folder}/{field.name}"), saved.shapes[field.name]
            kind = np.dtype(_ARRAYS[field.type])
            if content is None or len(content) != kind.itemsize * math.prod(shape):
                raise ValueError(f"its {saved.kind} step's {field.name} has the wrong size")
            values[field.name] = np.frombuffer(content, kind).reshape(shape)
        else:
            values[field.name] = saved.numbers[field.name]
        if not (np.abs(values[field.name]) < np.float64(_LARGEST)).all():
            raise ValueError(f"its {saved.kind} step's {field.name} is huge or not finite")
    step: Step = STEPS[saved.kind](**values)
    return step


def write_table(frame: pd.DataFrame) -> dict[str, Any]:
    columns = {}
    for name, column in frame.items():
        kind = column.dtype.name
        if kind not in _CELLS:  # narrower numbers, and text held as objects or categories
            kind = {"i": "Int64", "u": "Int64", "f": "float64"}.get(column.dtype.kind, "str")
        values = column.astype(kind).astype(object)
        columns[name] = {"type": kind, "values": values.where(column.notna(), None).tolist()}
    return columns


def read_table(columns: SavedTable) -> pd.DataFrame:
    arrays = {}
    for name, column in columns.items():
        if column.type not in _CELLS:
            raise ValueError(f"its column {name!r} has an unknown type")
        try:
            values = _cells(column.type).validate_python(column.values, strict=True)
            arrays[name] = pd.array(values, dtype=column.type)
        except (ValidationError, TypeError, OverflowError):
            raise ValueError(f"its column {name!r} has a value that is no {column.type}") from None
    if len(set(map(len, arrays.values()))) > 1:
        raise ValueError("the columns of one of its tables differ in length")
    return pd.DataFrame(arrays)


@cache
def _cells(kind: str) -> TypeAdapter[list[Any]]:
    cell: Any = _CELLS[kind] if kind in ("int64", "bool") else _CELLS[kind] | None
    return TypeAdapter(Annotated[list[cell], Field(fail_fast=True)])
