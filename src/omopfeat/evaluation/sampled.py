"""A sample stratified by score, and what its verdicts say of everyone."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omopfeat.evaluation.splits import Floats

Counts = NDArray[np.int64]

STRATA_A_SIDE = 3
FEWEST_IN_STRATUM = 15
DRAWS = 40_000


def draw_sample(
    probabilities: Floats, threshold: float, size: int, rng: np.random.Generator
) -> pd.DataFrame:
    """The sampled `row`s in random order, with `flagged`, `stratum` and `stratum_size`.

    Each side of the threshold gets half of the sample, and each of its strata an equal part.
    """
    flagged = probabilities >= threshold
    sides = [np.flatnonzero(~flagged), np.flatnonzero(flagged)]
    strata: list[NDArray[np.intp]] = []
    chosen = []
    for side, share in zip(sides, _share_out(size, sides), strict=True):
        count = int(np.clip(share // FEWEST_IN_STRATUM, 1, STRATA_A_SIDE))
        parts = [side[part] for part in _cut(probabilities[side], count)]
        for part, taken in zip(parts, _share_out(share, parts), strict=True):
            strata.append(part)
            chosen.append(rng.choice(part, taken, replace=False))
    rows = np.concatenate(chosen)
    stratum = np.repeat(np.arange(len(strata)), list(map(len, chosen)))
    sample = {
        "row": rows,
        "flagged": flagged[rows],
        "stratum": stratum + 1,
        "stratum_size": np.array(list(map(len, strata)))[stratum],
    }
    return pd.DataFrame(sample).iloc[rng.permutation(len(rows))].reset_index(drop=True)


def _cut(probabilities: Floats, count: int) -> list[NDArray[np.intp]]:
    """Runs of scores with equal sums of standard deviations, for which equal samples are about
    Neyman's allocation. Equal scores stay together."""
    if not len(probabilities):
        return []
    ordered = np.sort(probabilities)
    spread = np.sqrt(ordered * (1 - ordered)).cumsum()
    edges = ordered[spread.searchsorted(spread[-1] * np.arange(1, count) / count)]
    band = edges.searchsorted(probabilities)
    return [np.flatnonzero(band == each) for each in np.unique(band)]


def _share_out(size: int, groups: list[NDArray[np.intp]]) -> list[int]:
    """Equal parts, but that what a small group cannot take goes to the others."""
    parts = [0] * len(groups)
    for done, at in enumerate(np.argsort(list(map(len, groups)), kind="stable")):
        parts[at] = min(len(groups[at]), (size - sum(parts)) // (len(groups) - done))
    return parts


def estimate(strata: pd.DataFrame) -> pd.DataFrame:
    """Each `metric` with its `value`, `ci_low` and `ci_high`, which bound 95%.

    `strata` has each one's `flagged`, `people`, and how many were `judged` and found `cases`.
    """
    rng = np.random.default_rng(0)
    flagged, others = (
        side[["people", "judged", "cases"]].to_numpy(np.int64).T
        for side in (strata[strata["flagged"]], strata[~strata["flagged"]])
    )
    totals = flagged[0].sum(), others[0].sum()
    found, missed = _expected_cases(*flagged), _expected_cases(*others)
    few_found, many_found = _fewest_cases(rng, *flagged), _most_cases(rng, *flagged)
    few_missed, many_missed = _fewest_cases(rng, *others), _most_cases(rng, *others)
    # Every metric rises with the cases found, and all but prevalence fall with those missed.
    worst = _metrics(few_found, many_missed, *totals)
    best = _metrics(many_found, few_missed, *totals)
    worst["prevalence"] = (few_found + few_missed) / sum(totals)
    best["prevalence"] = (many_found + many_missed) / sum(totals)
    rows = []
    for metric, value in _metrics(found, missed, *totals).items():
        # A draw in which a metric is undefined rules out no value of it.
        low = np.quantile(np.nan_to_num(worst[metric], nan=0), 0.025)
        high = np.quantile(np.nan_to_num(best[metric], nan=1), 0.975)
        rows.append((metric, value, np.minimum(low, value), np.maximum(high, value)))
    return pd.DataFrame(rows, columns=["metric", "value", "ci_low", "ci_high"])


def _metrics(found: Any, missed: Any, flagged: np.int64, others: np.int64) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        return {
            "precision": found / flagged,
            "recall": found / (found + missed),
            "specificity": (others - missed) / (others - missed + flagged - found),
            "npv": (others - missed) / others,
            "f1": 2 * found / (flagged + found + missed),
            "prevalence": (found + missed) / (flagged + others),
        }


def _expected_cases(people: Counts, judged: Counts, cases: Counts) -> np.float64:
    """NaN if a stratum has no verdict."""
    with np.errstate(invalid="ignore"):
        return np.float64((people * cases / judged).sum())


def _fewest_cases(rng: np.random.Generator, people: Counts, judged: Counts, cases: Counts) -> Any:
    """Draws whose low quantiles are lower confidence bounds for the number of cases.

    The unjudged are drawn as if one more non-case had been seen, which for a single stratum gives
    the exact hypergeometric bound. Doing so in every stratum would be needlessly wide, so, as in
    Fay and Feuer's interval for weighted rates, only the one where it matters most gets it.
    """
    total = np.full(DRAWS, cases.sum(), np.float64)
    unjudged, non_cases = people - judged, judged - cases
    if len(people):
        non_cases[np.argmax(unjudged * cases / np.maximum(judged * (judged + 1), 1))] += 1
    for rest, yes, no in zip(unjudged, cases, non_cases, strict=True):
        if yes:
            total += rng.binomial(rest, rng.beta(yes, no, DRAWS)) if no else rest
    return total


def _most_cases(rng: np.random.Generator, people: Counts, judged: Counts, cases: Counts) -> Any:
    return people.sum() - _fewest_cases(rng, people, judged, judged - cases)
