"""`check`: what a database can and cannot support, before a long run."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from omopfeat.cdm import codesets, diagnosis, profile, vocabulary
from omopfeat.cdm.reader import Cdm, open_cdm
from omopfeat.errors import InputError
from omopfeat.features.build import counted_domains
from omopfeat.features.notes.plan import require_extras
from omopfeat.findings import Finding
from omopfeat.models.training import require_models
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.design import hold_out
from omopfeat.workflows.design_caveats import design_findings

CODE_COLUMNS = ["code_set", "domain", "concept_id", "name", "source_value", "route", "records"]


@dataclass(frozen=True, eq=False)
class StudyCheck:
    """A study's cohort, counted exactly. `problem` is what would stop a run, if anything would."""

    problem: str | None
    entries: int | None = None
    cases: int | None = None
    attrition: pd.DataFrame | None = None
    codes: pd.DataFrame | None = None
    """Each way in which the records of the cohort's people match a code set."""


@dataclass(frozen=True, eq=False)
class Check:
    """`basis` says whose records the shares and the counts of oddities come from."""

    cdm_schema: str
    cdm_version: str
    vocabulary_version: str | None
    can_store_results: bool
    basis: str
    tables: pd.DataFrame
    domains: pd.DataFrame
    icd: dict[str, Any]
    periods: dict[str, int]
    study: StudyCheck | None
    findings: list[Finding]


def check(warehouse: Warehouse, study: Study | None = None, *, exact: bool = False) -> Check:
    """Examine the CDM and, if one is given, what a study finds in it. Nothing is written.

    A large CDM is judged by the planner's estimates and a sample of people, unless `exact` is set.
    """
    can_store = profile.can_store_results(warehouse)
    with warehouse.database.reading() as session, step("Examining the database"):
        cdm = profile.ReadableCdm(session, warehouse)
        sample = profile.sample_people(cdm, exact)
        version, terms = diagnosis.cdm_version(cdm), vocabulary.versions(cdm)["vocabulary_version"]
        found = (
            diagnosis.table_sizes(cdm, exact),
            diagnosis.domain_counts(cdm, sample),
            diagnosis.icd_coding(cdm, sample),
            diagnosis.odd_periods(cdm, sample),
        )
    findings = cdm.findings
    if not can_store:
        message = (
            f"Results cannot be stored in the schema {warehouse.results_schema}. Add --results-db "
            "results.duckdb to keep them in a file, or ask for a schema that you may create "
            "tables in."
        )
        findings.append(Finding("warning", "data", message))
    checked = None
    if study:
        with open_cdm(warehouse) as whole:
            checked = _check_study(whole, study)
        findings += [*design_findings(study), *whole.findings]
    return Check(cdm.schema, version, terms, can_store, str(sample), *found, checked, findings)


def _check_study(cdm: Cdm, study: Study) -> StudyCheck:
    found: dict[str, Any] = {}
    try:
        require_models(study.training)
        require_extras(study)
        cohort = read_cohort(cdm, study)
        found = {"entries": len(cohort.rows), "attrition": cohort.entries.attrition_table()}
        if study.label_kind:
            found["cases"] = int(cohort.rows["label"].sum())
        others = [name for name in study.codes if name not in cohort.codes]
        resolved = cohort.codes | codesets.resolve(cdm, study, others, cohort.entries.people)
        found["codes"] = _code_table(cdm, resolved)
        counted_domains(cdm, study.features)
        if study.label_kind:
            hold_out(study, cohort)
    except InputError as error:
        return StudyCheck(str(error), **found)
    return StudyCheck(None, **found)


def _code_table(cdm: Cdm, sets: dict[str, codesets.ResolvedCodes]) -> pd.DataFrame:
    ids = {coding.concept_id for resolved in sets.values() for coding in resolved.routes}
    names = vocabulary.describe(cdm, sorted(ids))["name"].to_dict()
    rows = [
        (name, c.domain, c.concept_id, names.get(c.concept_id), c.source_value, str(how), c.records)
        for name, resolved in sets.items()
        for c, how in resolved.routes.items()
    ]
    table = pd.DataFrame(rows, columns=CODE_COLUMNS)
    table = table.groupby(CODE_COLUMNS[:-1], dropna=False, as_index=False).sum()
    return table.sort_values(["code_set", "records"], ascending=[True, False], ignore_index=True)
