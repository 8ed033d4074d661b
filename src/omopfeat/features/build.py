"""All the features that a study asks for, side by side.

To add a source of features:

1. Write a function like those in `SOURCES`, and list it there. It gives a matrix for each window
   of the `Plan`, or {} if the study does not ask for it. Give its columns a `kind`, and keys
   that no other source has. Scoring aligns them by `IDENTITY`.
2. Get whatever it learns from `counting.learned.table(name, types, fit, needed)`. In a run, that
   calls `fit`, which may read the entries in `learned.training` and no others; `needed` then picks
   the rows that go into the chosen model's file. In scoring, the same call returns those rows.
   With `test_folds`, `training` holds everyone. If that would leak, as reading `label` would, have
   `hold_out` in workflows/design.py refuse it.
3. In scoring, `counting.wanted` lists the model's features, and the source may skip all others.
4. Give features that hold words from notes the domain "note". Models then take only those that
   `min_cell_count` training people have, and their file says that it holds words. The source must
   keep rarer words out of its own table. `counting.notes` has the study's language and vocabulary.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from omopfeat.cdm.codesets import ResolvedCodes, matches
from omopfeat.cdm.notes import NOTE
from omopfeat.cdm.ontology import related_concepts
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.features.counts import count_concepts
from omopfeat.features.demographics import age_and_sex
from omopfeat.features.grid import weekly_grid
from omopfeat.features.learned import Learned
from omopfeat.features.matrix import FeatureMatrix, no_features, side_by_side
from omopfeat.features.normalisation import divide, divisors
from omopfeat.features.notes.plan import NotePlan
from omopfeat.features.notes.source import note_features
from omopfeat.features.patterns import pattern_features
from omopfeat.features.plan import Plan
from omopfeat.features.ranges import TYPES as RANGE_TYPES
from omopfeat.features.ranges import fallback_ranges
from omopfeat.features.rollups import count_rollups
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.domains import DOMAINS, Domain
from omopfeat.study.features import DEFAULT_DOMAINS, ROLLUPS, Features

ByWindow = dict[str, FeatureMatrix]


def table_of(domain: str) -> str:
    return (DOMAINS.get(domain) or NOTE).table


def counted_domains(cdm: Cdm, settings: Features) -> list[Domain]:
    """A table that the study names must exist; one that only the default wants is skipped."""
    if settings.domains is not None:
        for name in settings.domains:
            cdm.require(table_of(name), f"features.domains ({name})")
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
    cdm: Cdm, study: Study, codes: Mapping[str, ResolvedCodes], learned: Learned | None
) -> Plan:
    """`learned` may be None for a study of coded features that has no fallback ranges."""
    settings, learned = study.features, learned or Learned()
    tables = counted_domains(cdm, settings)
    grid = bool(settings.grid) or "cnn" in study.training.models
    for name, window in study.windows.items():
        if grid and not all(map(math.isfinite, window)):
            raise InputError(
                f"The weekly grid needs windows with a first and a last day, and {name!r} lacks "
                "one. Give it both, such as [-1099, -1], or set look_back for lead times."
            )
    return Plan(
        tables if settings.concepts else [],
        study.windows,
        settings.count,
        matches(codes[name] for name in study.excluded_codes),
        _ranges(cdm, settings, learned),
        tables,
        [rollup for rollup in ROLLUPS if rollup in settings.rollups and tables],
        grid and bool(tables),
        related_concepts(cdm, study),
        learned=learned,
        notes=NotePlan(cdm, study, codes, learned),
    )


def _ranges(cdm: Cdm, settings: Features, learned: Learned) -> pd.DataFrame | None:
    if settings.fallback_ranges is None:
        return None
    return learned.table("ranges", RANGE_TYPES, lambda: fallback_ranges(cdm, settings, learned))


def _counts(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan) -> ByWindow:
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


def _demographics(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan) -> ByWindow:
    if not study.features.demographics:
        return {}
    return dict.fromkeys(counting.windows, age_and_sex(cdm, rows))


SOURCES: list[Callable[[Cdm, Study, pd.DataFrame, Plan], ByWindow]] = [
    _counts,
    weekly_grid,
    note_features,
    pattern_features,
    _demographics,
]
"""In the order of their columns."""


def build_matrices(cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan) -> ByWindow:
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
