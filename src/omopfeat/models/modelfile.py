"""The model file: a ZIP of one JSON manifest and the pipeline's arrays as raw numbers.

docs/model-file.md describes the format. Loading checks that the steps fit together before any of
them runs.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field, ValidationError
from pydantic_core import from_json

from omopfeat.errors import InputError
from omopfeat.features.matrix import COLUMN_TYPES, OPTIONAL_COLUMNS, complete
from omopfeat.models import archive
from omopfeat.models.fitted import FittedModel
from omopfeat.models.kernel import Kernel
from omopfeat.models.steps import Shape, Sigmoid, require
from omopfeat.models.stored import (
    Few,
    Members,
    SavedStep,
    SavedTable,
    Strict,
    read_steps,
    read_table,
    write_steps,
    write_table,
)
from omopfeat.models.vote import Vote
from omopfeat.study.section import Text

FORMAT = "omopfeat-model"
VERSION = 1
MAX_MANIFEST_BYTES = 2**28
_MANIFEST = "manifest.json"


class _Manifest(Strict):
    format: Literal["omopfeat-model"]
    version: Annotated[int, Field(ge=1, le=VERSION)]
    method: Text
    window: Text
    variant: Text
    threshold: Annotated[float, Field(ge=0, le=1)]
    pipeline: Annotated[list[SavedStep], Field(min_length=1), Few]
    study: dict[str, Any]
    provenance: dict[str, Any]
    columns: SavedTable
    metrics: SavedTable
    ranges: SavedTable | None
    learned: Annotated[dict[str, SavedTable], Few] = Field(default_factory=dict)
    notice: str | None = None


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model, with the study that made it, its metrics and what its features rely on."""

    model: FittedModel
    study: dict[str, Any]
    metrics: pd.DataFrame
    provenance: dict[str, Any]
    ranges: pd.DataFrame | None = None
    learned: Mapping[str, pd.DataFrame] = field(default_factory=dict)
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
        members: Members = {}
        model = self.model
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "method": model.method,
            "window": model.window,
            "variant": model.variant,
            "threshold": model.threshold,
            "pipeline": write_steps(model.pipeline, "steps", members),
            "study": self.study,
            "provenance": self.provenance,
            "columns": write_table(model.columns),
            "metrics": write_table(self.metrics),
            "ranges": None if self.ranges is None else write_table(self.ranges),
        }
        if self.learned:
            manifest["learned"] = {n: write_table(self.learned[n]) for n in sorted(self.learned)}
        if self.notice:
            manifest["notice"] = self.notice
        members = {_MANIFEST: json.dumps(manifest).encode()} | members
        try:
            if len(members[_MANIFEST]) > MAX_MANIFEST_BYTES:
                raise archive.TooLargeError
            return archive.pack(members)
        except archive.TooLargeError:
            raise InputError(
                "The model is too large for a model file. Lower n_estimators, or raise "
                "min_samples_leaf or min_prevalence."
            ) from None

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "The model file") -> "ModelFile":
        """Load a model. `name` is how an error speaks of the file."""
        try:
            members = archive.unpack(content)
            saved = _read_manifest(members, name)
            columns = read_table(saved.columns)
            pipeline = read_steps(saved.pipeline, "steps", members)
            model = FittedModel(
                saved.method, saved.window, saved.variant, saved.threshold, columns, pipeline
            )
            _check(model)
            metrics = read_table(saved.metrics)
            ranges = None if saved.ranges is None else read_table(saved.ranges)
            learned = {key: read_table(table) for key, table in saved.learned.items()}
            return cls(model, saved.study, metrics, saved.provenance, ranges, learned, saved.notice)
        except archive.TooLargeError:
            raise _too_large(name) from None
        except ValidationError as error:
            first = error.errors()[0]
            wrong = "Input should be an object" if first["type"] == "model_type" else first["msg"]
            problem = f"{'.'.join(map(str, (_MANIFEST, *first['loc']))):.100}: {wrong}"
        except ValueError as error:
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
            if path.stat().st_size > archive.MAX_BYTES:
                raise _too_large(name)
            return cls.from_bytes(path.read_bytes(), name)
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}. Check the path.") from None


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is too large: a model is at most {archive.MAX_BYTES // 2**30} GiB, and unpacks to "
        f"at most {archive.MAX_EXPANSION} times its size. omopfeat did not write it; check where "
        "it came from."
    )


def _read_manifest(members: Members, name: str) -> _Manifest:
    require(_MANIFEST in members, f"it has no {_MANIFEST}")
    if len(members[_MANIFEST]) > MAX_MANIFEST_BYTES:
        raise archive.TooLargeError
    try:
        # Unlike `json`, this refuses deep nesting and text that is not Unicode.
        manifest = from_json(members[_MANIFEST])
    except ValueError as error:
        raise ValueError(f"its {_MANIFEST} is not valid JSON ({error})") from None
    match manifest:
        case {"format": "omopfeat-model", "version": int(version)} if VERSION < version < 2**31:
            raise InputError(
                f"{name} comes from a newer omopfeat: its format is version {version}, and this "
                f"release reads up to version {VERSION}. Upgrade omopfeat."
            )
    return _Manifest.model_validate(manifest)


def _check(model: FittedModel) -> None:
    columns = complete(model.columns)
    optional = {column: kind for column, (_, kind) in OPTIONAL_COLUMNS.items()}
    for column, kind in (COLUMN_TYPES | optional).items():
        fits = column in columns and columns[column].dtype == kind
        require(fits, f"its features lack a {column} of type {kind}")
    is_named = columns[["domain", "key", "kind"]].notna().all(axis=None)
    require(is_named, "one of its features has no domain, key or kind")
    shape: Shape = (len(columns),)
    for step in model.pipeline:
        shape = step.check(shape)
    require(isinstance(model.pipeline[-1], Sigmoid), "its pipeline does not end in a probability")
