"""Age at the index date, and sex."""

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cdm.people import demographics
from omopfeat.cdm.reader import Cdm
from omopfeat.features.matrix import COLUMN_TYPES, FeatureMatrix
from omopfeat.findings import Finding

DOMAIN = "demographic"
SEXES = {8507: "male", 8532: "female"}


def age_and_sex(cdm: Cdm, rows: pd.DataFrame) -> FeatureMatrix:
    """One column for age in years, and one for each sex that is recorded."""
    people = demographics(cdm, rows)
    unknown = people["age"].fillna(-1) < 0
    if unknown.any():
        message = "{count} entries have no birth before their index date. Their age counts as 0."
        cdm.note(Finding("warning", "data", message, int(unknown.sum())))
    columns = [(DOMAIN, "age", None, None, "Age at the index date")]
    values = [people["age"].mask(unknown, 0).to_numpy(np.float32)]
    sex = people["gender_concept_id"].to_numpy(np.int64)
    sexes = [int(concept) for concept in np.unique(sex) if concept]
    levels = {concept: SEXES.get(concept, str(concept)) for concept in sexes}
    described = [(DOMAIN, "sex", c, level, f"Sex: {level}") for c, level in levels.items()]
    values += [(sex == concept).astype(np.float32) for concept in sexes]
    frame = pd.DataFrame([*columns, *described], columns=list(COLUMN_TYPES), dtype=object)
    matrix = sparse.csr_matrix(np.column_stack(values))
    return FeatureMatrix(matrix, rows, frame.astype(COLUMN_TYPES).assign(kind=DOMAIN))
