"""The signs of a cohort that should not replace the last one without someone looking at it."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.features import demographics
from omopfeat.results.history import Record

RAREST_FEATURE = 0.001
"""The prevalence that is assumed of features that no prevalence filter vouches for."""
FEWEST_VALUES = 200
"""Below this, a domain's count of values moves too much by chance to be compared."""
FEWEST_RECOUNTED = 20
"""The same, where the same people are counted again and chance plays no part."""
CHANCE = 0.01


@dataclass(frozen=True)
class Limits:
    """Shares: of the last cohort's size, and of the model's features."""

    max_change: float = 0.25
    max_missing: float = 0.25

    def __post_init__(self) -> None:
        if not self.max_change >= 0:
            raise InputError(f"--max-change is {self.max_change}. Give a share, such as 0.25.")
        if not 0 <= self.max_missing <= 1:
            raise InputError(f"--max-missing is {self.max_missing}. Give a share from 0 to 1.")


def drift_by_domain(features: pd.DataFrame, entries: int) -> pd.DataFrame:
    """For each domain: the model's `features`, how many are `missing` from every entry, and how
    many an entry has on average."""
    having = features.groupby("domain")["entries"]
    columns = {
        "features": having.size(),
        "missing": having.agg(lambda counts: (counts == 0).sum()),
        "per_entry": having.sum() / entries,
    }
    return pd.DataFrame(columns).reset_index()


def cohort_objections(new: Record, last: Record | None, limits: Limits) -> Iterator[str]:
    if not new["people"]:
        yield "The cohort is empty."
    elif last and last["people"]:
        change = new["people"] - last["people"]
        if abs(change) > limits.max_change * last["people"]:
            yield (
                f"The cohort would go from {last['people']:,} people to {new['people']:,} "
                f"({change / last['people']:+.0%}), and --max-change is {limits.max_change:g}."
            )
    if last and last["study"] != new["study"]:
        yield f"The published cohort is from another study, {last['study']!r}."
    if last and last["as_of_date"] and (new["as_of_date"] or pd.Timestamp.max) < last["as_of_date"]:
        yield f"The published cohort is as of a later date, {last['as_of_date']:%Y-%m-%d}."


def period_objections(
    unobserved: int, new: pd.DataFrame, last: pd.DataFrame, limits: Limits
) -> Iterator[str]:
    """Without its observation periods a cohort has the same people, each for a single day."""
    if unobserved and len(last):
        one_day = (last["cohort_start_date"] == last["cohort_end_date"]).mean()
        if unobserved / len(new) > one_day + limits.max_change:
            yield (
                f"{unobserved:,} of the cohort's {len(new):,} periods would last one day for want "
                f"of an observation period, and --max-change is {limits.max_change:g}."
            )


def missing_objections(
    drift: pd.DataFrame, entries: int, min_prevalence: float, limits: Limits
) -> Iterator[str]:
    """Among few entries, rare features are absent by chance, and that much is allowed for."""
    by_chance = (1 - max(min_prevalence, RAREST_FEATURE)) ** entries
    missing, features = drift["missing"].sum(), drift["features"].sum()
    if missing / features > limits.max_missing + by_chance:
        yield (
            f"{missing:,} of the model's {features:,} features ({missing / features:.0%}) appear "
            f"in no entry, and --max-missing is {limits.max_missing:g}."
        )
    elif limits.max_missing < 1:
        is_gone = (drift["missing"] == drift["features"]) & (
            by_chance ** drift["features"] < CHANCE
        )
        for domain in drift["domain"][is_gone]:
            yield f"None of the model's {domain} features appears in any entry."


def thinning_objections(
    drift: pd.DataFrame, last: pd.DataFrame, last_entries: int, limits: Limits
) -> Iterator[str]:
    """A table that is half loaded still has nearly every feature, but in far fewer entries."""
    both = drift.merge(last, on="domain", suffixes=("", "_before"))
    counts = both.assign(
        now=both["per_entry"] * last_entries, before=both["per_entry_before"] * last_entries
    )
    for row in _thinned(counts, FEWEST_VALUES, limits).itertuples():
        yield (
            f"An entry has {row.per_entry:.3g} of the model's {row.domain} features, against "
            f"{row.per_entry_before:.3g} last time, and --max-missing is {limits.max_missing:g}."
        )


def training_objections(top: pd.DataFrame, limits: Limits) -> Iterator[str]:
    """`top` has the training people with each top predictor, `now` and `before` in the run."""
    counts = top.groupby("domain", as_index=False)[["now", "before"]].sum()
    for row in _thinned(counts, FEWEST_RECOUNTED, limits).itertuples():
        yield (
            f"The model's training people have lost {1 - row.now / row.before:.0%} of its top "
            f"{row.domain} features since its run, and --max-missing is {limits.max_missing:g}."
        )


def _thinned(counts: pd.DataFrame, fewest: int, limits: Limits) -> pd.DataFrame:
    is_compared = (counts["domain"] != demographics.DOMAIN) & (counts["before"] >= fewest)
    return counts[is_compared & (counts["now"] < (1 - limits.max_missing) * counts["before"])]
