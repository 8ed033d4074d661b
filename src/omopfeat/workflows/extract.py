"""Everything that a run reads from the CDM once it has its cohort."""

from dataclasses import dataclass

import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm import vocabulary
from omopfeat.cdm.people import demographics
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.rules import Flags, flag_baselines
from omopfeat.features.build import build_matrices, plan_counts
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.features.ranges import fallback_ranges
from omopfeat.study import Study
from omopfeat.workflows.cohort import StudyCohort


@dataclass(frozen=True, eq=False)
class Extract:
    matrices: dict[str, FeatureMatrix]
    flagged: dict[tuple[str, str], Flags]
    demographics: pd.DataFrame
    ranges: pd.DataFrame | None
    versions: dict[str, str | None]


def extract(cdm: Cdm, study: Study, cohort: StudyCohort, training_people: ArrayLike) -> Extract:
    """Whatever is learned from the data on the way comes from `training_people` alone."""
    ranges = fallback_ranges(cdm, study.features, training_people)
    counting = plan_counts(cdm, study, cohort.codes, ranges)
    return Extract(
        build_matrices(cdm, study, cohort.rows, counting),
        flag_baselines(cdm, study, cohort.rows, cohort.codes),
        demographics(cdm, cohort.rows),
        ranges,
        vocabulary.versions(cdm),
    )
