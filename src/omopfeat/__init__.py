"""Phenotyping on the OMOP Common Data Model.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from omopfeat.errors import OmopfeatError as OmopfeatError
    from omopfeat.features.matrix import FeatureMatrix as FeatureMatrix
    from omopfeat.results.runs import read_run as read_run
    from omopfeat.results.runs import runs as runs
    from omopfeat.results.schema import migrate as migrate
    from omopfeat.study import Study as Study
    from omopfeat.warehouse import connect as connect
    from omopfeat.workflows.baseline import baseline as baseline
    from omopfeat.workflows.demo import demo as demo
    from omopfeat.workflows.features import build_features as build_features
    from omopfeat.workflows.load import load as load
    from omopfeat.workflows.run import run as run
    from omopfeat.workflows.sql import sql as sql
    from omopfeat.workflows.synth import synth as synth

_MODULES = {
    "FeatureMatrix": "features.matrix",
    "OmopfeatError": "errors",
    "Study": "study",
    "baseline": "workflows.baseline",
    "build_features": "workflows.features",
    "connect": "warehouse",
    "demo": "workflows.demo",
    "load": "workflows.load",
    "migrate": "results.schema",
    "read_run": "results.runs",
    "run": "workflows.run",
    "runs": "results.runs",
    "sql": "workflows.sql",
    "synth": "workflows.synth",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'omopfeat' has no attribute {name!r}")
    return getattr(import_module(f"omopfeat.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
