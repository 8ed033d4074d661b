"""The cohort and the chosen model's performance, by age, sex and race."""

import numpy as np
import pandas as pd

from omopfeat.evaluation.metrics import Prediction, measure
from omopfeat.evaluation.splits import Outcome
from omopfeat.report.disclosure import HIDDEN
from omopfeat.report.table import Cell, Row, Table, estimate, percent
from omopfeat.report.view import METRIC_NAMES, Interval, View, cells

OTHERS = "All others"
UNKNOWN = "Not recorded"
_AGES = {
    "Under 18": 0,
    "18 to 39": 18,
    "40 to 59": 40,
    "60 to 69": 60,
    "70 to 79": 70,
    "80 or over": 80,
}
# The results hold no vocabulary. These are OMOP's standard concepts.
_SEXES = {8532: "Female", 8507: "Male"}
_RACES = {
    8657: "American Indian or Alaska Native",
    8515: "Asian",
    8516: "Black or African American",
    8557: "Native Hawaiian or Other Pacific Islander",
    8527: "White",
}
_SHOWN = ("precision", "recall", "specificity", "auroc")


def characteristics(view: View) -> Table | None:
    entries = view.entries
    if not view.rule.safe(*cells(entries, *_cohort_flags(view))):
        return None
    columns = {}
    for kind, own in view.cohorts.items():
        if not (kind and view.has_enough):
            columns[f"{kind} cohort".capitalize() if kind else "All"] = own
        if view.has_enough:
            columns[f"{kind} cases".strip().capitalize()] = own & entries["label"]
            columns[f"{kind} non-cases".strip().capitalize()] = own & ~entries["label"]

    def counts(members: pd.Series) -> list[Cell]:
        found = [((members & column).sum(), column.sum()) for column in columns.values()]
        return [Cell(f"{count:,}", percent(count / total)) for count, total in found]

    rows = [Row(view.unit.capitalize(), [f"{each.sum():,}" for each in columns.values()], True)]
    for title, groups in _described(view).items():
        rows += [Row(title), *(Row(name, counts(groups == name)) for name in _names(groups))]
    return Table(["", *columns], rows)


def performance(view: View) -> Table | None:
    if not view.has_enough:
        return None
    described = _described(view)
    # These groups are unions of the described ones, and safe in the training set too, which the
    # one table minus the other would count.
    pooled = {
        title: _pooled(view, groups, "label", "reported") for title, groups in described.items()
    }
    scored = view.scored(view.chosen)
    scored["flagged"] = scored["probability"] >= view.threshold(view.chosen)
    rows = []
    for title, groups in pooled.items():
        rows += [Row(title), *_measured(view, scored, groups.loc[scored["entry"]].array)]
    columns = ["", "Cases", "Non-cases", *(METRIC_NAMES[metric] for metric in _SHOWN)]
    return Table(columns, rows)


def _measured(view: View, scored: pd.DataFrame, groups: pd.Categorical) -> list[Row]:
    members = {name: scored[groups == name] for name in _names(pd.Series(groups))}

    def unsafe(label: bool) -> list[str]:
        of_class = {name: rows[rows["label"] == label] for name, rows in members.items()}
        return view.rule.to_hide({name: cells(rows, "flagged") for name, rows in of_class.items()})

    hidden = {"recall": unsafe(True), "specificity": unsafe(False)}
    hidden["precision"] = hidden["recall"] + hidden["specificity"]
    table = []
    for name, rows in members.items():
        found, cases = _intervals(view, rows), rows["label"].sum()
        rates = [HIDDEN if name in hidden.get(m, ()) else estimate(found[m]) for m in _SHOWN]
        table.append(Row(name, [f"{cases:,}", f"{len(rows) - cases:,}", *rates]))
    return table


def _intervals(view: View, rows: pd.DataFrame) -> dict[str, Interval]:
    training = view.run.study.training
    prediction = Prediction(rows["probability"].to_numpy(), view.threshold(view.chosen))
    found = measure(Outcome.of(rows), {"": prediction}, training.bootstraps, training.seed)[""]
    return {metric: (value, low, high) for metric, value, low, high in found.intervals()}


def _described(view: View) -> dict[str, pd.Series]:
    """Each entry's group of age, of sex and of race, with small groups pooled."""
    entries = view.entries
    age = entries["age"].astype("float64")
    ages = pd.cut(age, [*_AGES.values(), np.inf], labels=list(_AGES), right=False)
    groups = {
        "Age at the index date": ages,
        "Sex": _named(entries["gender_concept_id"], _SEXES),
        "Race": _named(entries["race_concept_id"], _RACES),
    }
    flags = ["label"] * view.has_enough + _cohort_flags(view)
    groups = {
        title: each.cat.add_categories([UNKNOWN, OTHERS]).fillna(UNKNOWN)
        for title, each in groups.items()
    }
    return {title: _pooled(view, each, *flags) for title, each in groups.items()}


def _cohort_flags(view: View) -> list[str]:
    return ["reported"] if view.run.study.gold else []


def _named(concepts: pd.Series, known: dict[int, str]) -> pd.Series:
    others = sorted(set(concepts.unique()) - {0, *known})
    names = known | {concept: f"Concept {concept}" for concept in others}
    return concepts.map(names).astype(pd.CategoricalDtype(list(names.values())))


def _pooled(view: View, groups: pd.Series, *flags: str) -> pd.Series:
    """Small groups go unnamed, since a list of them would bound each one's size."""
    members = {name: cells(view.entries[groups == name], *flags) for name in _names(groups)}
    return groups.mask(groups.isin(view.rule.to_hide(members)), OTHERS)


def _names(groups: pd.Series) -> list[str]:
    return list(groups.cat.remove_unused_categories().cat.categories)
