"""The tables of metrics, predictors and attrition, and the findings."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from omopfeat.findings import Finding
from omopfeat.report.disclosure import HIDDEN
from omopfeat.report.table import Cell, Row, Table, estimate, number, percent
from omopfeat.report.view import METRIC_NAMES, View, variant_name

TOP_PREDICTORS = 20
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
    """Each window and variant, averaged over its methods."""
    sets: dict[tuple[str, str], list[list[float]]] = {}
    for key in view.models:
        sets.setdefault(key[1:], []).append([view.metric(key, m)[0] for m in ("auprc", "auroc")])
    if len(sets) in (1, len(view.models)):
        return None
    rows = [
        Row(
            f"{window}, {variant_name(variant)}".removesuffix(", Plain"),
            [str(len(values)), *map(number, np.mean(values, axis=0))],
        )
        for (window, variant), values in sets.items()
    ]
    return Table(["Window and variant", "Methods", "Mean AUPRC", "Mean AUROC"], rows)


def predictors_table(view: View) -> Table | None:
    top = view.run.of_chosen(view.run.importances)
    # The name of a feature that few people have says that someone has it.
    top = top[top[["cases_with", "controls_with"]].max(axis="columns") >= view.rule.least]
    top = top.head(TOP_PREDICTORS)
    if top.empty:
        return None
    training = view.entries[view.entries["split"].isin(view.run.study.training.learns_from)]
    cases = _prevalences(view, top, "cases_with", training[training["label"]])
    others = _prevalences(view, top, "controls_with", training[~training["label"]])
    sides = {
        1: "\N{BLACK UP-POINTING TRIANGLE} cases",
        -1: "\N{WHITE DOWN-POINTING TRIANGLE} non-cases",
    }
    rows = [
        Row(
            Cell(row.name, row.domain),
            [sides.get(row.direction, "neither"), percent(row.importance), *shares],
        )
        for row, *shares in zip(top.itertuples(), cases, others, strict=True)
    ]
    return Table(["Predictor", "Points to", "Importance", "In cases", "In non-cases"], rows)


def _prevalences(view: View, top: pd.DataFrame, column: str, entries: pd.DataFrame) -> list[str]:
    total = entries["person_id"].nunique()
    shown: dict[tuple[str, str], list[int]] = {}
    cells = []
    for domain, key, count in top[["domain", "key", column]].itertuples(index=False):
        # A test and its levels are nested, so their difference is a count too. So are a roll-up and
        # its codes, and the results do not say which those are.
        known = shown.setdefault(
            (domain, "" if view.run.study.features.rollups else key), [0, total]
        )
        if domain == "demographic":
            cells.append("see Cohort")
        elif not view.has_enough or any(view.rule.small(abs(count - other)) for other in known):
            cells.append(HIDDEN)
        else:
            known.append(count)
            cells.append(percent(count / total))
    return cells


def attrition_table(view: View) -> Table:
    """Before a small step, what remained is given only as a bound that the later rows imply."""
    rule, steps = view.rule, list(view.run.attrition.itertuples())
    bounds: dict[int, int] = {}
    for before, step in reversed(list(pairwise(steps))):
        if step.removed and rule.small(step.remaining):
            bounds[before.remaining] = 0
        elif step.removed and (step.remaining in bounds or rule.small(step.removed)):
            shown = 0 if rule.small(step.removed) else step.removed
            bounds[before.remaining] = bounds.get(step.remaining, step.remaining) + shown
    # A row that only counts, such as "Of these, ...", is part of some other count.
    totals = {len(view.entries), *(step.remaining for step in steps if step.removed)}
    totals |= {step.remaining + step.removed for step in steps if step.removed}

    def remaining(count: int) -> str:
        if count in bounds:
            return f"over {bounds[count]:,}" if bounds[count] else HIDDEN
        return rule.count(count) if count in totals else rule.about(count)

    rows = [
        Row(
            _SOURCE.sub(r"\1 the cohort's source", step.reason),
            [rule.count(step.removed) if step.removed else "", remaining(step.remaining)],
        )
        for step in steps
    ]
    return Table(["Step", "Left out", "Remaining"], rows)


def findings(view: View) -> list[Finding]:
    """The run's findings, warnings first, without exact counts or the names of files."""
    study = view.run.study
    files = {
        "The cohort file": study.cohort.file,
        "The gold cohort's file": study.gold and study.gold.cohort.file,
        "The ranges file": study.features.fallback_ranges,
        "The tagger's file": study.notes.tagger,
    }
    cleaned = []
    for finding in sorted(view.run.findings, key=lambda each: each.level != "warning"):
        message = finding.message
        if finding.count is not None:
            message = message.replace("{count}", view.rule.about(finding.count))
        for name, path in files.items():
            if isinstance(path, Path):
                message = message.replace(str(path), name).replace(path.name, name)
        if finding.message.startswith("{count}"):
            message = message[0].upper() + message[1:]
        cleaned.append(Finding(finding.level, finding.topic, message))
    return cleaned
