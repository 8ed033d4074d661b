"""`publish-baseline`: from a code rule to a published cohort."""

import datetime

import numpy as np

from omopfeat.cdm import codesets
from omopfeat.cohorts.rules import flag_baselines
from omopfeat.errors import InputError
from omopfeat.results.guards import Limits
from omopfeat.results.publishing import Publication, Target, publish, version_in_force
from omopfeat.study import Study
from omopfeat.study.section import suggest
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.candidates import candidate_of, longest_days, population_of, with_account
from omopfeat.workflows.scored_population import (
    ENDS,
    Timing,
    open_windows,
)


def publish_baseline(
    study: Study,
    warehouse: Warehouse,
    cohort_id: int,
    *,
    baseline: str | None = None,
    window: str | None = None,
    as_of: datetime.date | None = None,
    index: str = "entry",
    days: int | None = None,
    cohort_table: str | None = None,
    keep: int | None = None,
    max_change: float = Limits.max_change,
    force: bool = False,
    dry_run: bool = False,
) -> Publication:
    """Publish the entries that a baseline flags. A sole baseline or window needs no name."""
    baseline = choice(baseline, list(study.baselines), "baseline")
    window = choice(window, list(study.windows), "window")
    rule = study.baselines[baseline]
    one = {"baselines": {baseline: rule}, "windows": {window: study.windows[window]}}
    timing = Timing(as_of, index, days)
    target = Target(cohort_id, cohort_table, keep, Limits(max_change), force, dry_run)
    over = version_in_force(warehouse, target)
    with open_for_scoring(warehouse, timing.as_of) as cdm:
        cdm.require("observation_period", ENDS)
        entries = population_of(cdm, study, timing)
        rows = entries.rows
        codes = codesets.resolve(cdm, study, [rule.codes], entries.people)
        scores = rows.assign(
            probability=np.nan,
            flagged=flag_baselines(cdm, study.model_copy(update=one), rows, codes)[
                baseline, window
            ],
            window_open=open_windows(cdm, rows, study.windows[window]),
        )
        about = {"action": "baseline", "study": study.name, "method": baseline, "window": window}
        candidate = candidate_of(cdm, about, scores, longest_days(days, study))
    return with_account(publish(warehouse, target, candidate, over), entries, cdm)


def choice(name: str | None, known: list[str], kind: str) -> str:
    if not known:
        raise InputError(
            f"The study has no {kind}. Add one under [{kind}s]; see docs/study-file.md."
        )
    if name is None and len(known) > 1:
        raise InputError(f"The study has several {kind}s. Add --{kind}: {', '.join(known)}.")
    if name not in (None, *known):
        raise InputError(f"The study has no {kind} {name!r}. {suggest(str(name), known)}")
    return name or known[0]
