"""All the features that a study asks for, side by side."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from omopfeat.cdm.codesets import ResolvedCodes, matches
from omopfeat.cdm.domains import DOMAINS, Domain
from omopfeat.cdm.ontology import related_concepts
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features.counts import Counting, count_concepts
from omopfeat.features.demographics import age_and_sex
from omopfeat.features.grid import weekly_grid
from omopfeat.features.matrix import FeatureMatrix, no_features, side_by_side
from omopfeat.features.normalisation import divide, divisors
from omopfeat.features.rollups import count_rollups
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.features import DEFAULT_DOMAINS, ROLLUPS, Features

ByWindow = dict[str, FeatureMatrix]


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
    settings = study.features
    tables = counted_domains(cdm, settings)
    grid = bool(settings.grid) or "cnn" in study.training.models
    for name, window in study.windows.items():
        if grid and not all(map(math.isfinite, window)):
            raise InputError(
                f"The weekly grid needs windows with a first and a last day, and {name!r} lacks "
                "one. Give it both, such as [-1099, -1], or set look_back for lead times."
            )
    return Counting(
        tables if settings.concepts else [],
        study.windows,
        settings.count,
        matches(codes[name] for name in study.excluded_codes),
        ranges,
        tables,
        [rollup for rollup in ROLLUPS if rollup in settings.rollups and tables],
        grid and bool(tables),
        related_concepts(cdm, study),
    )


def _counts(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting) -> ByWindow:
    """Plain concepts and roll-ups, which share their divisors."""
    # Roll-ups go first, so that a missing hierarchy stops a run before any long count.
    rolled = count_rollups(cdm, study, rows, counting) if counting.rollups else {}
    plain = count_concepts(cdm, rows, counting) if counting.domains else {}
    if study.features.normalise and (plain or rolled):
        by_window = divisors(cdm, rows, counting, study.features.normalise, plain)
        for name, matrix in (*plain.items(), *rolled.items()):
            divide(matrix, by_window[name])
    # A model keeps its concepts even if a later vocabulary moves them away from the seeds.
    if counting.related is not None and counting.only is None:
        related = np.fromiter(counting.related, np.int64)
        plain = {name: m.select(m.columns["concept_id"].isin(related)) for name, m in plain.items()}
    return _joined([plain, rolled])


def _demographics(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting) -> ByWindow:
    if not study.features.demographics:
        return {}
    return dict.fromkeys(counting.windows, age_and_sex(cdm, rows))


SOURCES: list[Callable[[Cdm, Study, pd.DataFrame, Counting], ByWindow]] = [
    _counts,
    weekly_grid,
    _demographics,
]
"""In the order of their columns. A source gives a matrix for each window of the `Counting`, or {}
if the study does not ask for it. To add one, list it here, and give its columns a `kind` and keys
that no other has. Scoring aligns them by `IDENTITY`; `aligned.narrow` may spare it some work."""


def build_matrices(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting) -> ByWindow:
    """One matrix for each window of `counting`, for entries that are sorted by person."""
    rows = rows[["person_id", "index_date"]].reset_index(drop=True)
    if matrices := _joined([source(cdm, study, rows, counting) for source in SOURCES]):
        return matrices
    if counting.wanted is None:
        raise InputError("features: nothing is left to count. Set concepts = true, or add rollups.")
    return dict.fromkeys(counting.windows, no_features(rows))


def _joined(sources: Sequence[ByWindow]) -> ByWindow:
    given = [source for source in sources if source]
    windows = given[0] if given else ()
    return {name: side_by_side([source[name] for source in given]) for name in windows}
