"""How many non-cases each sampled control stands for.

The controls of a stratum share its non-cases among them. A weight for each person, the inverse of
their own chance of being drawn, would count a short record as much as a long one, while cases come
more often from long ones. Record length would then give the label away again.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

FEWEST_CASES = 25
"""Years of birth are pooled until a stratum has this many cases, so that a test set has some."""


def strata(people: pd.DataFrame) -> pd.Series:
    """Number the strata: each `group` apart, cut into runs of `year` that hold enough cases."""
    cases = people.groupby(["group", "year"])["label"].sum()
    numbers, number = [], -1
    for _, counts in cases.groupby("group"):
        number, held, left = number + 1, 0, counts.sum()
        for count in counts:
            if held >= FEWEST_CASES and left >= FEWEST_CASES:
                number, held = number + 1, 0
            held, left = held + count, left - count
            numbers.append(number)
    return people.join(pd.Series(numbers, cases.index, name="stratum"), on=cases.index.names)[
        "stratum"
    ]


def weigh(sample: pd.DataFrame, non_cases: pd.Series) -> pd.Series:
    """1 for a case. Each matched set gets an equal part of its stratum's `non_cases`, so that a
    set that is short of controls still balances its case's date."""
    sets = sample["label"].groupby(sample["stratum"]).transform("sum")
    controls = (~sample["label"]).groupby(sample["matched_set"]).transform("sum")
    return (sample["stratum"].map(non_cases) / sets / controls).mask(sample["label"], 1.0)


def weigh_apart(sample: pd.DataFrame, parts: ArrayLike) -> pd.Series:
    """Weights for each part of a split, from its own cases alone, at the population's prevalence.

    A weight falls as its stratum's cases rise. If it counted every part's cases, a model could
    learn from the training weights where the test cases happen to be.
    """
    non_cases = sample[~sample["label"]].groupby("stratum")["weight"].sum()
    for_each_case = non_cases.sum() / sample["label"].sum()

    def of_part(part: pd.DataFrame) -> pd.Series:
        present = non_cases[non_cases.index.isin(part["stratum"])]
        return weigh(part, present / present.sum() * for_each_case * part["label"].sum())

    return pd.concat(of_part(part) for _, part in sample.groupby(np.asarray(parts)))
