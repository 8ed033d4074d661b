"""A run's chosen model as a file that can leave the site, and the way back from that file."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from omopfeat.cdm.reader import open_cdm
from omopfeat.errors import InputError
from omopfeat.features import ranges as lab_ranges
from omopfeat.features.learned import local_ids
from omopfeat.features.notes.plan import words_notice
from omopfeat.models.fitted import FittedModel
from omopfeat.models.modelfile import ModelFile
from omopfeat.results.history import reading_if_any
from omopfeat.results.store import Store
from omopfeat.study import Study
from omopfeat.study.section import Id, Text
from omopfeat.warehouse import Warehouse
from omopfeat.workflows import local_concepts

WITHHELD = "withheld"
PRIVATE_KEYS = ("sql", "sheet")
"""Free text, in which people write patients' ids, their own names and passwords. So are paths."""

ModelName = int | str | os.PathLike[str]
"""A run's id, or the path of a model file."""


def package(
    model: FittedModel,
    study: Study,
    warehouse: Warehouse,
    metrics: pd.DataFrame,
    provenance: dict[str, Any],
    ranges: pd.DataFrame | None = None,
    **learned: pd.DataFrame,
) -> bytes:
    """The contents of `model.omopfeat`. The keywords are the tables that its features learned."""
    if ranges is not None:
        ranges = ranges[ranges["concept_id"].isin(model.columns["concept_id"].dropna())]
    codes = {}
    if local := sorted(
        {*local_concepts.mentioned(model.columns, ranges, study), *local_ids(learned)}
    ):
        with open_cdm(warehouse) as cdm:
            codes = local_concepts.portable_codes(cdm, local)
    shared = json.loads(json.dumps(_shareable(study.model_dump(exclude_none=True)), default=str))
    provenance = provenance | {"local_concepts": [[i, *code] for i, code in codes.items()]}
    notice = words_notice(model.columns, study.min_cell_count)
    return ModelFile(model, shared, metrics, provenance, ranges, learned, notice).to_bytes()


def _shareable(setting: Any, key: str | None = None) -> Any:
    if isinstance(setting, dict):
        return {name: _shareable(value, name) for name, value in setting.items()}
    if isinstance(setting, list | tuple):
        return [_shareable(value) for value in setting]
    is_private = isinstance(setting, Path) or (key in PRIVATE_KEYS and isinstance(setting, str))
    return WITHHELD if is_private else setting


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model file and, if the results schema has the run that made it, what that run knows."""

    file: ModelFile
    digest: str
    """The file's SHA-256."""
    study: Study
    """The run's own where there is a run. A file's has its SQL and paths withheld."""
    local_codes: dict[int, local_concepts.Code]
    run_id: int | None = None
    run_entries: pd.DataFrame | None = None


def load_model(model: ModelName, warehouse: Warehouse) -> LoadedModel:
    """Read a model. A file's run is looked up by the file's digest."""
    with reading_if_any(warehouse) as store:
        if isinstance(model, int | Integral):
            run_id = int(model)
            if store is None or (found := store.read("model_file", run_id=run_id)).empty:
                raise InputError(f"There is no run {model}. `omopfeat runs` lists the stored ones.")
            content, name = found["content"].iloc[0], f"The model of run {run_id}"
            digest = hashlib.sha256(content).hexdigest()
            return _with_run(_checked(ModelFile.from_bytes(content, name), digest), store, run_id)
        path = Path(model)
        file = ModelFile.read(path)
        with path.open("rb") as stream:
            loaded = _checked(file, hashlib.file_digest(stream, "sha256").hexdigest())
        if store is not None:
            runs = store.fetch("publish/run_of.sql", digest=loaded.digest, size=path.stat().st_size)
            if len(runs):
                return _with_run(loaded, store, int(runs["run_id"].iloc[0]))
    unneeded: Any = {"cohort": True, "gold": True, "features": {"fallback_ranges"}}
    if loaded.study.reads_notes:
        unneeded["notes"] = {"language", "tagger"}  # the file has them if its features need them
    needed = _shareable(loaded.study.model_dump(exclude=unneeded))
    if json.dumps(WITHHELD) in json.dumps(needed, default=str):
        raise InputError(
            f"{path} makes its features with a file of its own site, which does not travel with "
            "it. Use it with the results schema that holds its run, or train it here."
        )
    return loaded


def _with_run(loaded: LoadedModel, store: Store, run_id: int) -> LoadedModel:
    study = Study.from_dict(json.loads(store.read("run", run_id=run_id)["study"].iloc[0]))
    entries = store.read("entry", run_id=run_id)
    return replace(loaded, study=study, run_id=run_id, run_entries=entries)


def _checked(file: ModelFile, digest: str) -> LoadedModel:
    """The parts of a file that its format leaves open. They can come from anyone."""
    damaged = InputError(
        "The model file's study, ranges or concepts are damaged. Get a fresh copy."
    )
    try:
        listed = file.provenance.get("local_concepts", [])
        local = TypeAdapter(list[tuple[Id, Text, Text]]).validate_python(listed)
        local_ids(file.learned)
        if file.ranges is not None:
            file = replace(file, ranges=file.ranges.astype(lab_ranges.TYPES))
        # Validating a code set with `atlas` would read a file of this machine.
        reads_files = any("atlas" in codes for codes in file.study.get("codes", {}).values())
    except (ValidationError, ValueError, TypeError, LookupError, AttributeError):
        raise damaged from None
    if reads_files:
        raise damaged
    try:
        study = Study.from_dict(file.study, source="The study in the model file")
    except InputError as error:
        raise InputError(f"{error} If a newer omopfeat wrote the file, upgrade.") from None
    if file.model.window not in study.windows:
        raise damaged
    return LoadedModel(file, digest, study, {i: (name, code) for i, name, code in local})
