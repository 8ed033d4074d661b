import math
from collections import Counter

import pytest

import omopfeat
from tests.cdm import cases_on_every_engine, day, make_study
from tests.representations import site as tiny
from tests.representations.conftest import PERIODS
from tests.representations.site import counted, long_form

WINDOWS = {"all": [-math.inf, math.inf], "before": [-45, 5], "short": [-3, 6]}


def concepts(coding):
    return [(coding[0], str(coding[1]))] if coding[1] else []


def with_ingredients(coding):
    above = set(tiny.levels_above(coding[1])) & set(tiny.INGREDIENTS)
    return [*concepts(coding), *(("drug", f"ingredient:{i}") for i in above)]


def divisor(by, entry, window):
    if by == "follow_up":
        own = [period for person, *period in PERIODS if person == entry[0]]
        dates = {day(n) for first, last in own for n in range(first, last + 1)}
        days = sum(window[0] <= (date - entry[1]).days <= window[1] for date in dates)
        return max(days, min(30, window[1] - window[0] + 1)) / 365.25
    features = concepts if by == "total" else lambda _: [()]
    found = counted(features, window, "days", exclude=True)
    return sum(value for cell, value in found.items() if cell[:2] == entry)


@cases_on_every_engine(["by"], [["record_days"], ["follow_up"], ["total"]])
def test_normalised_counts_equal_the_reference(site, by):
    features = {"normalise": by, "rollups": ["ingredient"], "exclude": ["out"]}
    study = make_study(tiny.EXCLUDE, windows=WINDOWS, features=features)
    found = omopfeat.build_features(study, site)
    for name, window in WINDOWS.items():
        divisors = {entry: divisor(by, entry, window) for entry in tiny.ENTRIES}
        raw = counted(with_ingredients, window, "days", exclude=True)
        expected = {cell: value / divisors[cell[:2]] for cell, value in raw.items()}
        assert long_form(found[name]) == pytest.approx(expected)
    short = [f.count for f in found.findings if "observed for under 30 days" in f.message]
    assert short == ([4, 4] if by == "follow_up" else [])


def test_shares_of_the_total_add_up_to_one(site):
    study = make_study(features={"normalise": "total", "count": "records"})
    sums = Counter()
    for cell, value in long_form(omopfeat.build_features(study, site)["all"]).items():
        sums[cell[:2]] += value
    assert list(sums.values()) == pytest.approx([1] * (len(tiny.ENTRIES) - 1))
