"""The tables of single features: top predictors, a ranking, and a CNN's codes."""

from typing import Any

import pandas as pd

from omopfeat.evaluation.metrics import METHOD
from omopfeat.report.disclosure import HIDDEN
from omopfeat.report.table import Cell, Row, Table, estimate, number, percent
from omopfeat.report.view import View

TOP_PREDICTORS = 20
TOP_RATIOS = 10
_SIDES = {
    1: "\N{BLACK UP-POINTING TRIANGLE} cases",
    -1: "\N{WHITE DOWN-POINTING TRIANGLE} non-cases",
}
_STATISTICS = {
    "ttest": "Student's t",
    "chi2": "Chi-squared",
    "mutual_information": "Mutual information",
    "elimination": "Weight after elimination",
}

Feature = tuple[str, str]
"""A key and a level, which is empty if there is none."""


class _Shares:
    """Shares of the training cases and non-cases, of which no two give away a small count."""

    def __init__(self, view: View) -> None:
        self._view = view
        rows = view.entries[view.entries["split"].isin(view.run.study.training.learns_from)]
        self._totals = [rows.loc[rows["label"] == y, "person_id"].nunique() for y in (True, False)]
        self._shown: list[tuple[int, str, Feature, int]] = []
        kind = next(iter(view.cohorts))
        self.columns = [" ".join(f"In {kind} {who}".split()) for who in ("cases", "non-cases")]

    def of(self, row: Any, *counts: int) -> list[str]:
        """The two cells for a feature's numbers of cases and of non-cases."""
        domain, key = row.domain, (row.key, row.level if pd.notna(row.level) else "")
        if domain == "demographic":
            return ["see Cohort"] * 2
        view, cells = self._view, []
        for side, (count, total) in enumerate(zip(counts, self._totals, strict=True)):
            known = [0, total]
            known += [n for *at, k, n in self._shown if at == [side, domain] and self._nest(key, k)]
            if not view.has_enough or any(view.rule.small(abs(count - other)) for other in known):
                cells.append(HIDDEN)
            else:
                self._shown.append((side, domain, key, count))
                cells.append(percent(count / total))
        return cells

    def _nest(self, one: Feature, other: Feature) -> bool:
        """Whether the difference of two features' counts can be a count too.

        That holds for two counts of one feature, and for a roll-up or a grid's code and the
        concepts under it. The results do not say which concepts those are. The levels of a test
        count different records, so neither is part of the other.
        """
        across = one[0].startswith("grid:") != other[0].startswith("grid:")
        rolled = bool(self._view.run.study.features.rollups) and not (one[1] and other[1])
        return one == other or across or rolled


def tables(view: View) -> dict[str, Table | None]:
    """All are of the chosen window, since counts from nested windows could be subtracted."""
    shares = _Shares(view)
    return {
        "codes": _codes(view, shares),
        "predictors": _predictors(view, shares),
        "ranking": _ranking(view, shares),
    }


def _listed(view: View, methods: list[str]) -> pd.DataFrame:
    """One method's list in the chosen window: of the chosen variant, or else the first."""
    rows = view.run.importances
    rows = rows[rows["method"].isin(methods) & (rows["window"] == view.chosen[1])]
    if (own := rows["variant"] == view.chosen[2]).any():
        rows = rows[own]
    if len(rows):
        rows = rows[(rows[METHOD] == rows[METHOD].iloc[0]).all(axis="columns")]
    # The name of a feature that few people have says that someone has it.
    return rows[rows[["cases_with", "controls_with"]].max(axis="columns") >= view.rule.least]


def _name(row: Any) -> str:
    """A test's bare name would read as all its results, and not as those without a level."""
    bare = row.domain == "measurement" and pd.isna(row.level) and row.key.isdigit()
    return f"{row.name}{' (no level)' * bare}"


def _rows(top: pd.DataFrame, values: list[str], shares: _Shares) -> list[Row]:
    return [
        Row(
            Cell(_name(row), row.domain),
            [
                _SIDES.get(row.direction, "neither"),
                value,
                *shares.of(row, row.cases_with, row.controls_with),
            ],
        )
        for row, value in zip(top.itertuples(), values, strict=True)
    ]


def _predictors(view: View, shares: _Shares) -> Table | None:
    top = view.run.of_chosen(_listed(view, [view.chosen[0]])).head(TOP_PREDICTORS)
    rows = _rows(top, [*map(percent, top["importance"])], shares)
    return Table(["Predictor", "Points to", "Importance", *shares.columns], rows) if rows else None


def _ranking(view: View, shares: _Shares) -> Table | None:
    top = _listed(view, [*_STATISTICS]).head(TOP_PREDICTORS)
    if top.empty:
        return None
    method, _, variant = top[METHOD].iloc[0]
    # A statistic is a function of the counts, so it goes where they go.
    rows = _rows(top, [f"{value:.3g}" for value in top["importance"]], shares)
    rows = [
        Row(row.name, [row.cells[0], HIDDEN, *row.cells[2:]]) if HIDDEN in row.cells else row
        for row in rows
    ]
    return Table([f"Ranked for {variant}", "Points to", _STATISTICS[method], *shares.columns], rows)


def _codes(view: View, shares: _Shares) -> Table | None:
    by_loss, by_odds = (_listed(view, [method]) for method in ("cnn", "odds_ratio"))
    codes = pd.concat([by_loss.head(TOP_PREDICTORS), by_odds.head(TOP_RATIOS)])
    codes = codes.drop_duplicates(["domain", "key"])
    rows = []
    for domain, own in codes.groupby("domain"):
        rows.append(Row(domain.capitalize()))
        for row in own.itertuples():
            cells = shares.of(row, row.cases_often, row.controls_often)
            ratio = estimate((row.odds_ratio, row.odds_ratio_low, row.odds_ratio_high))
            loss = number(row.auroc_loss, digits=4)
            rows.append(Row(row.name, [loss, HIDDEN if HIDDEN in cells else ratio, *cells]))
    return (
        Table(["The CNN's input", "AUROC lost", "Odds ratio", *shares.columns], rows)
        if rows
        else None
    )
