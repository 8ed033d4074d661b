"""The tables of metrics and attrition, and the findings."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from omopfeat.cohorts.gold import RESERVED, Step, parted
from omopfeat.findings import Finding
from omopfeat.report.disclosure import HIDDEN, Disclosure
from omopfeat.report.table import Cell, Row, Table, estimate, number
from omopfeat.report.view import METRIC_NAMES, View, variant_name
from omopfeat.study import Study

_SOURCE = re.compile(r"\b([Rr]ows in) .*", re.DOTALL)


def metrics_table(view: View) -> Table:
    rows = []
    for window in view.windows:
        rows.append(Row(f"Window {window}"))
        for key in [*view.models, *view.baselines]:
            if key[1] == window:
                chosen = key == view.chosen
                name = Cell(view.name(key[0], key[2]), "chosen" if chosen else "")
                cells = [
                    estimate(view.metric(key, metric), digits=3 if metric == "brier" else 2)
                    for metric in METRIC_NAMES
                ]
                rows.append(Row(name, cells, marked=chosen))
    return Table(["", *METRIC_NAMES.values()], rows)


def averages_table(view: View) -> Table | None:
    """Each window and variant, averaged over the same models as the stored method `mean`."""
    sets: dict[tuple[str, str], list[list[float]]] = {}
    for key, features in zip(view.models, view.run.models["features"], strict=True):
        if features and key[0] != "vote":
            values = [view.metric(key, metric)[0] for metric in ("auprc", "auroc")]
            sets.setdefault(key[1:], []).append(values)
    if len(sets) == 1 or all(len(values) == 1 for values in sets.values()):
        return None
    rows = []
    for (window, variant), found in sets.items():
        auprc, auroc = np.mean(found, axis=0)
        _, low, high = view.metric(("mean", window, variant), "auroc")
        name = f"{window}, {variant_name(variant)}".removesuffix(", Plain")
        rows.append(Row(name, [str(len(found)), number(auprc), estimate((auroc, low, high))]))
    return Table(["Window and variant", "Methods", "Mean AUPRC", "Mean AUROC"], rows)


def attrition_table(attrition: pd.DataFrame, rule: Disclosure) -> Table:
    """The study's own cohort, and then the gold one. Their sum is not shown."""
    own, gold = parted(map(Step._make, attrition[list(Step._fields)].itertuples(index=False)))

    def tells_of_gold(step: Step) -> bool:
        """Those set aside are the gold cohort again, so their number would undo its bounds."""
        return step.reason == RESERVED and any(
            rule.small(count)
            for each in gold
            for count in (each.removed, each.remaining, abs(each.remaining - step.removed))
        )

    rows = [*_funnel(rule, own, [*filter(tells_of_gold, own)]), *_funnel(rule, gold, [])]
    return Table(["Step", "Left out", "Remaining"], rows)


def _funnel(rule: Disclosure, steps: list[Step], secret: list[Step]) -> list[Row]:
    """Before a small or secret step, what remained is only a bound that the later rows imply."""
    bounds: dict[int, int] = {}
    for before, step in reversed(list(pairwise(steps))):
        untold = rule.small(step.removed) or step in secret
        if step.removed and rule.small(step.remaining):
            bounds[before.remaining] = 0
        elif step.removed and (step.remaining in bounds or untold):
            shown = 0 if untold else step.removed
            bounds[before.remaining] = bounds.get(step.remaining, step.remaining) + shown
    # A row that only counts, such as "Of these, ...", is part of some other count.
    totals = {step.remaining for step in steps if step.removed or step is steps[-1]}
    totals |= {step.remaining + step.removed for step in steps if step.removed}

    def removed(step: Step) -> str:
        return HIDDEN if step in secret else rule.count(step.removed) if step.removed else ""

    def remaining(count: int) -> str:
        if count in bounds:
            return f"over {bounds[count]:,}" if bounds[count] else HIDDEN
        return rule.count(count) if count in totals else rule.about(count)

    return [
        Row(
            _SOURCE.sub(r"\1 the cohort's source", step.reason),
            [removed(step), remaining(step.remaining)],
        )
        for step in steps
    ]


def findings(found: list[Finding], study: Study, rule: Disclosure) -> list[Finding]:
    """Warnings first, without exact counts or the names of files."""
    files = {
        "The cohort file": study.cohort.file,
        "The gold cohort's file": study.gold and study.gold.cohort.file,
        "The ranges file": study.features.fallback_ranges,
        "The tagger's file": study.notes.tagger,
    }
    cleaned = []
    for finding in sorted(found, key=lambda each: each.level != "warning"):
        message = finding.message
        if finding.count is not None:
            message = message.replace("{count}", rule.about(finding.count))
        for name, path in files.items():
            if isinstance(path, Path):
                message = message.replace(str(path), name).replace(path.name, name)
        if finding.message.startswith("{count}"):
            message = message[0].upper() + message[1:]
        cleaned.append(Finding(finding.level, finding.topic, message))
    return cleaned
