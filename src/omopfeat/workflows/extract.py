"""Everything that a run reads from the CDM once it has its cohort."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm import vocabulary
from omopfeat.cdm.people import demographics
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.rules import Flags, flag_baselines
from omopfeat.features.build import build_matrices, plan_counts
from omopfeat.features.learned import Learned
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.study import Study
from omopfeat.workflows.cohort import StudyCohort


@dataclass(frozen=True, eq=False)
class Extract:
    matrices: dict[str, FeatureMatrix]
    flagged: dict[tuple[str, str], Flags]
    demographics: pd.DataFrame
    learned: Learned
    versions: dict[str, str | None]


def extract(cdm: Cdm, study: Study, cohort: StudyCohort, training_people: ArrayLike) -> Extract:
    """Whatever is learned from the data on the way comes from `training_people` alone."""
    training = cohort.rows[np.isin(cohort.entries.people, training_people)]
    learned = Learned(training, fewest_people=study.min_cell_count)
    counting = plan_counts(cdm, study, cohort.codes, learned)
    return Extract(
        build_matrices(cdm, study, cohort.rows, counting),
        flag_baselines(cdm, study, cohort.rows, cohort.codes),
        demographics(cdm, cohort.rows),
        learned,
        vocabulary.versions(cdm),
    )
