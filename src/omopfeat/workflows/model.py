"""A run's chosen model as a file that can leave the site."""

from typing import Any

import pandas as pd

from omopfeat.models.fitted import FittedModel
from omopfeat.models.modelfile import ModelFile
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse


def package(
    model: FittedModel,
    study: Study,
    warehouse: Warehouse,
    metrics: pd.DataFrame,
    provenance: dict[str, Any],
    ranges: pd.DataFrame | None,
) -> bytes:
    return ModelFile(model, study.to_dict(), metrics, provenance, ranges).to_bytes()
