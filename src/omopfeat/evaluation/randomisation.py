"""Approximate randomisation: could chance alone give the difference between two methods?"""

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cohorts.entries import KEY
from omopfeat.errors import InputError
from omopfeat.evaluation.metrics import METHOD, METRICS, rates
from omopfeat.evaluation.splits import Flags, Floats, Outcome
from omopfeat.study.section import suggest

SHUFFLES = 9999
MAX_SHUFFLES = 10_000_000
_CELLS_AT_ONCE = 4_000_000  # groups by shuffles


def randomisation_test(
    entries: pd.DataFrame,
    predictions: pd.DataFrame,
    flags: pd.DataFrame,
    models: pd.DataFrame,
    first: str,
    second: str,
    shuffles: int = SHUFFLES,
    seed: int = 1,
) -> pd.DataFrame:
    """Compare two methods on the test entries of a run, from the run's tables of those names.

    A method is `chosen`, or `METHOD:WINDOW:VARIANT` of a model or baseline, with as many of those
    parts as it takes to tell it from the others.
    """
    tested = entries[entries["split"] == "test"]
    known = pd.concat(
        [
            models[METHOD],
            flags[["baseline", "window"]].drop_duplicates().set_axis(METHOD[:2], axis=1),
        ]
    ).fillna({"variant": "plain"})
    labels = known.agg(":".join, axis="columns").tolist()

    def flagged(name: str) -> tuple[str, Flags]:
        at = int(models["chosen"].argmax()) if name == "chosen" else _find(name, labels)
        key = known.iloc[at]
        if at < len(models):
            rows = predictions[(predictions[METHOD] == key).all(axis="columns")]
            rows = rows[rows["probability"] >= models["threshold"].iloc[at]]
        else:
            rows = flags[(flags["baseline"] == key["method"]) & (flags["window"] == key["window"])]
        found = tested[KEY].merge(rows[KEY], how="left", indicator=True)
        return labels[at], np.asarray(found["_merge"] == "both")

    (name, ours), (other, theirs) = flagged(first), flagged(second)
    table = shuffle_test(Outcome.of(tested), ours, theirs, shuffles, seed)
    return table.assign(first_method=name, second_method=other)


def shuffle_test(
    outcome: Outcome, first: Flags, second: Flags, shuffles: int = SHUFFLES, seed: int = 1
) -> pd.DataFrame:
    """Each rate of two sets of flags, and the two-sided p-value of their difference.

    A shuffle swaps the two methods' flags for each group, or not, at the toss of a coin.
    """
    if not 1 <= shuffles <= MAX_SHUFFLES:
        raise InputError(f"shuffles is {shuffles}. Use a number from 1 to {MAX_SHUFFLES:,}.")
    ids, group = np.unique(outcome.groups, return_inverse=True)

    def cells(flags: Flags) -> Floats:
        """TN, FP, FN and TP of each group."""
        places = (2 * outcome.y + flags, group)
        return np.asarray(sparse.coo_matrix((outcome.row_weights, places), (4, len(ids))).toarray())

    ours, theirs = cells(first), cells(second)
    swap = (theirs - ours)[:, (theirs != ours).any(axis=0)]  # only these groups change anything
    ours, theirs = ours.sum(axis=1, keepdims=True), theirs.sum(axis=1, keepdims=True)
    difference = rates(ours) - rates(theirs)
    random, extreme = np.random.default_rng(seed), np.zeros(4)
    size = max(1, _CELLS_AT_ONCE // max(swap.shape[1], 1))
    for start in range(0, shuffles, size):
        moved = swap @ random.integers(
            2, size=(swap.shape[1], min(size, shuffles - start)), dtype=bool
        )
        shuffled = rates(ours + moved) - rates(theirs - moved)
        # A tie counts against the difference, and so does a shuffle that leaves a rate undefined.
        extreme += (~(np.abs(shuffled) < np.abs(difference) - 1e-12)).sum(axis=1)
    p_value = np.where(np.isnan(difference[:, 0]), np.nan, (extreme + 1) / (shuffles + 1))
    return pd.DataFrame(
        {
            "metric": METRICS[:4],
            "first": rates(ours)[:, 0],
            "second": rates(theirs)[:, 0],
            "difference": difference[:, 0],
            "p_value": p_value,
        }
    )


def _find(name: str, labels: list[str]) -> int:
    found = [n for n, label in enumerate(labels) if f"{label}:".startswith(f"{name}:")]
    if not found:
        hint = suggest(name, ["chosen", *labels])
        raise InputError(
            f"The run has no model, nor a baseline that flags anyone, named {name!r}. {hint}"
        )
    if len(found) > 1:
        choices = ", ".join(labels[n] for n in found)
        raise InputError(f"{name!r} names several methods. Choose from: {choices}.")
    return found[0]
