"""A model's scores cut into bands of several people.

Its curves, its calibration and its threshold table are all made of the same bands, so that one
cannot be subtracted from another to leave a few people.
"""

import numpy as np
import pandas as pd

from omopfeat.evaluation.metrics import Method
from omopfeat.report.disclosure import People
from omopfeat.report.table import Cell, Row, Table, number, percent
from omopfeat.report.view import View

# Round numbers, so that no threshold is a person's own probability.
_GRID = [0.999, 0.995, *(n / 10**power for power in range(2, 6) for n in range(99, 9, -1))]
_ROWS = 8


def points(view: View, key: Method) -> pd.DataFrame:
    """The rates at each safe threshold, from flagging no one to flagging everyone.

    It is empty if the model's scores were not stored, or if a class is too small.
    """
    scored = view.scored(key).sort_values("probability", ascending=False)
    if scored.empty or not view.has_enough:
        return pd.DataFrame()
    used = view.threshold(key)
    levels = np.unique([np.inf, *_GRID, used, -np.inf])[::-1]
    classes = [scored[scored["label"]], scored[~scored["label"]]]
    people = [rows["person_id"].to_numpy("int64") for rows in classes]
    places = np.column_stack(
        [np.searchsorted(-rows["probability"].to_numpy(), -levels, "right") for rows in classes]
    )
    # The overall metrics tell what the threshold in use flags, so the other cuts keep clear of it,
    # even where the second pass then finds that it is not a safe cut itself.
    middle = int(np.flatnonzero(levels == used)[0])
    above = _cuts_on_one_side(view, people, places[: middle + 1])
    below = _cuts_on_one_side(view, people, places[middle:])
    kept = np.array([*above, *(middle + row for row in below[1:])])
    kept = kept[view.rule.cuts(people, places[kept])]

    def above_each(values: pd.Series, counts: np.ndarray) -> np.ndarray:
        sums: np.ndarray = np.append(0, values.cumsum())[counts]
        return sums

    tp, fp = (above_each(rows["weight"], places[kept, n]) for n, rows in enumerate(classes))
    expected = above_each(scored["weight"] * scored["probability"], places[kept].sum(axis=1))
    found = pd.DataFrame({"threshold": levels[kept], "tp": tp, "fp": fp, "expected": expected})
    return found.assign(
        precision=found["tp"] / (found["tp"] + found["fp"]),
        recall=found["tp"] / tp[-1],
        specificity=1 - found["fp"] / fp[-1],
        flagged=(tp + fp) / (tp[-1] + fp[-1]),
        used=found["threshold"] == used,
    )


def _cuts_on_one_side(view: View, people: list[People], places: np.ndarray) -> list[int]:
    """A class that is small on this side is left to the second pass, which never divides it.

    The overall metrics have told its count already, and a model that makes few errors would
    otherwise have no curve.
    """
    large = [n for n in (0, 1) if view.rule.safe(people[n][places[0, n] : places[-1, n]])]
    return view.rule.cuts([people[n] for n in large], places[:, large])


def calibration(curve: pd.DataFrame) -> pd.DataFrame:
    """The `predicted` and `observed` share of cases in a few bands."""
    bands = _thinned(curve)[["tp", "fp", "expected"]].diff().iloc[1:]
    size = bands["tp"] + bands["fp"]
    return pd.DataFrame({"predicted": bands["expected"] / size, "observed": bands["tp"] / size})


def threshold_table(curve: pd.DataFrame) -> Table | None:
    if len(curve) <= 2:
        return None
    shown = _thinned(curve).iloc[1:-1]
    # Once every case is found, a lower threshold only flags more non-cases.
    shown = shown[shown["used"] | (shown["recall"] < 1) | ~shown["recall"].duplicated()]
    rows = [
        Row(
            Cell(f"{row.threshold:.3g}", "in use" if row.used else ""),
            [percent(row.flagged), *map(number, (row.precision, row.recall, row.specificity))],
            marked=row.used,
        )
        for row in shown.itertuples()
    ]
    return Table(["Threshold", "Flagged", "Precision", "Recall", "Specificity"], rows)


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    """Both ends, the threshold in use, and points at about even steps of recall."""
    if len(curve) <= 2 * _ROWS:
        return curve
    keep = ~(curve["recall"] * _ROWS).astype(int).duplicated() | curve["used"]
    keep.iloc[[-1, 1]] = True
    return curve[keep]
