"""Rules that flag an entry for events in a window: labels from codes, and baselines."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.cdm.codesets import ResolvedCodes, matches
from omopfeat.cdm.people import given_entries, observed_days
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import Entries
from omopfeat.cohorts.sources import Listing
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.cohort import Cohort, Label
from omopfeat.study.windows import Spans, Window

Flags = NDArray[np.bool_]


def event_days(
    cdm: Cdm, rows: pd.DataFrame, windows: Sequence[Window], **events: Any
) -> NDArray[np.int64]:
    """Entries by windows: the distinct days with an event. `events` names them to the template."""
    spans = Spans.of(windows)
    found = cdm.fetch("cohorts/event_days.sql", given_entries(rows), spans=spans, **events)
    days = np.zeros((len(rows), len(spans.edges) + 1), np.int64)
    days[found["entry"].to_numpy(), found["span"].to_numpy()] = found["days"].to_numpy()
    return np.asarray(days @ np.array(spans.membership()))


def flag_baselines(
    cdm: Cdm, study: Study, rows: pd.DataFrame, codes: Mapping[str, ResolvedCodes]
) -> dict[tuple[str, str], Flags]:
    """The entries that each baseline flags, by its name and the window's."""
    names = {baseline.codes for baseline in study.baselines.values()}
    windows = list(study.windows.values())
    with step("Running the baselines"):
        days = {n: event_days(cdm, rows, windows, matches=matches([codes[n]])) for n in names}
    return {
        (name, window): days[baseline.codes][:, position] >= baseline.min_days
        for name, baseline in study.baselines.items()
        for position, window in enumerate(study.windows)
    }


def circular_baselines(study: Study, codes: Mapping[str, ResolvedCodes]) -> list[str]:
    """The baselines that share codes with the label, and so agree with it by construction."""
    names = [study.label.codes] if study.label else study.cohort.defining_codes
    labels = [codes[name] for name in names if name]
    return [
        name
        for name, baseline in study.baselines.items()
        if any(_share_codes(codes[baseline.codes], label) for label in labels)
    ]


def _share_codes(one: ResolvedCodes, other: ResolvedCodes) -> bool:
    # By key, since a coding's count of records depends on whose records were searched.
    ones, others = ({(c.domain, c.key) for c in each.routes} for each in (one, other))
    return one is other or bool(ones & others)


def label_entries(
    cdm: Cdm, study: Study, entries: Entries, codes: Mapping[str, ResolvedCodes]
) -> Entries:
    """Give every entry a true or false `label`, and leave out those that cannot have one."""
    label = study.label
    if label is None:
        return entries
    if label.window is None:
        unlabelled = entries.rows["label"].isna()
        entries = entries.without(unlabelled, "Unlabelled: neither positive nor negative")
        return entries.having(entries.rows.astype({"label": bool}))

    start, end = label.window
    windows = [label.window, *([(-math.inf, start - 1)] if start > 0 else [])]
    days = event_days(cdm, entries.rows, windows, **_outcome(cdm, label, codes))
    entries = entries.having(entries.rows.assign(label=days[:, 0] >= label.min_days))
    if start > 0:
        entries = entries.without(days[:, 1] > 0, "Already had the outcome before its window")
    if 0 < end < math.inf or label.require_follow_up:
        entries = _follow_up(cdm, entries, label, int(end))
    return entries


def _outcome(cdm: Cdm, label: Label, codes: Mapping[str, ResolvedCodes]) -> dict[str, Any]:
    if label.codes:
        return {"matches": matches([codes[label.codes]])}
    cohort = Cohort(table=label.table, cohort_definition_id=label.cohort_definition_id)
    values = Listing.open(cdm, cohort, "label").values(cdm, cohort)
    if not len(cdm.fetch("cohorts/listed.sql", label=None, **values)):
        raise InputError(f"label.table: {label.table} has no rows of that cohort. Check its id.")
    return values


def _follow_up(cdm: Cdm, entries: Entries, label: Label, last_day: int) -> Entries:
    if not label.require_follow_up and not cdm.find("observation_period"):
        cdm.note(Finding("warning", "cohort", "Without observation_period, follow-up is unknown."))
        return entries
    observed = observed_days(cdm, entries.rows, "label.require_follow_up")["days_after"]
    is_short = observed < max(last_day, 0)
    if label.require_follow_up:
        return entries.without(is_short, "Observation ends before the label's window does")
    if is_short.any():
        message = (
            "{count} entries are not observed to the end of the label's window, and are kept. "
            "label.require_follow_up = true leaves them out."
        )
        cdm.note(Finding("note", "cohort", message, int(is_short.sum())))
    return entries
