"""All the features that a study asks for, side by side."""

from collections.abc import Mapping

import pandas as pd

from omopfeat.cdm.codesets import ResolvedCodes, matches
from omopfeat.cdm.domains import DOMAINS, Domain
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features.counts import Counting, count_concepts
from omopfeat.features.demographics import age_and_sex
from omopfeat.features.matrix import FeatureMatrix, side_by_side
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.features import DEFAULT_DOMAINS, Features


def counted_domains(cdm: Cdm, settings: Features) -> list[Domain]:
    """A table that the study names must exist; one that only the default wants is skipped."""
    if settings.domains is not None:
        for name in settings.domains:
            cdm.require(DOMAINS[name].table, f"features.domains ({name})")
        return [domain for domain in DOMAINS.values() if domain.name in settings.domains]
    domains = [DOMAINS[name] for name in DEFAULT_DOMAINS]
    for domain in domains:
        if not cdm.find(domain.table):
            message = f"There is no table {domain.table}, so it gives no features."
            cdm.note(Finding("warning", "data", message))
    if not (domains := [domain for domain in domains if cdm.find(domain.table)]):
        raise InputError(f"The schema {cdm.schema} has no event tables. Check --cdm-schema.")
    return domains


def plan_counts(
    cdm: Cdm, study: Study, codes: Mapping[str, ResolvedCodes], ranges: pd.DataFrame | None
) -> Counting:
    excluded = matches(codes[name] for name in study.excluded_codes)
    domains = counted_domains(cdm, study.features)
    return Counting(domains, study.windows, study.features.count, excluded, ranges)


def build_matrices(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting
) -> dict[str, FeatureMatrix]:
    """One matrix for each window of `counting`, for entries that are sorted by person."""
    rows = rows[["person_id", "index_date"]].reset_index(drop=True)
    sources = []
    if counting.domains:
        sources.append(count_concepts(cdm, rows, counting))
    if study.features.demographics:
        sources.append(dict.fromkeys(counting.windows, age_and_sex(cdm, rows)))
    return {name: side_by_side([source[name] for source in sources]) for name in counting.windows}
