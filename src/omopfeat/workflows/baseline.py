"""`baseline`: a study's code queries alone."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from omopfeat.cdm.reader import open_cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.cohorts.rules import Flags, flag_baselines
from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import metrics_table, rules
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.design import tag_metrics
from omopfeat.workflows.output import output_folder, write_csv


@dataclass(frozen=True, eq=False)
class Baselines:
    """`flags` has a row for each flagged entry. `metrics` is None if the study has no label, and
    is measured on the gold entries if it has those."""

    flags: pd.DataFrame
    metrics: pd.DataFrame | None
    attrition: pd.DataFrame
    findings: list[Finding]


def baseline(
    study: Study, warehouse: Warehouse, out: str | os.PathLike[str] | None = None
) -> Baselines:
    """Run every baseline in every window. With `out`, write `baselines.csv` to that folder."""
    if not study.baselines:
        raise InputError('The study has no baseline. Add one: [baselines.icd] with codes = "NAME".')
    folder = output_folder(out)
    with open_cdm(warehouse) as cdm:
        cohort = read_cohort(cdm, study)
        flagged = flag_baselines(cdm, study, cohort.rows, cohort.codes)
    metrics = None
    if study.label_kind:
        judged = cohort.gold | (study.gold is None)
        predictions = rules({key: flags[judged] for key, flags in flagged.items()})
        metrics = metrics_table(cohort.outcome[judged], predictions, "all", study.training)
        metrics = tag_metrics(metrics, study, cohort)
    flags = flag_table(cohort.rows, flagged)
    if folder:
        write_csv(flags, folder / "baselines.csv")
    return Baselines(flags, metrics, cohort.entries.attrition_table(), cdm.findings)


def flag_table(rows: pd.DataFrame, flagged: Mapping[tuple[str, str], Flags]) -> pd.DataFrame:
    """One row for each baseline, window and flagged entry."""
    parts = [
        rows.loc[flags, KEY].assign(baseline=name, window=window)
        for (name, window), flags in flagged.items()
    ]
    return pd.concat([rows[KEY][:0].assign(baseline="", window=""), *parts], ignore_index=True)
