"""Cases, each with controls that are drawn from the people who never became one."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm import codesets
from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.draw import draw
from omopfeat.cohorts.eligibility import Funnel, eligible
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.note_samples import as_note_samples
from omopfeat.cohorts.weights import strata, weigh
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.domains import DOMAINS
from omopfeat.study.sampling import Controls

SICKNESS_BANDS = 5
_YEARS = 10_000  # room in a cell's number for any year of birth
_DEPLETED = 0.5


def sampling_codes(cdm: Cdm, study: Study) -> dict[str, ResolvedCodes]:
    """The code sets that decide who is eligible, found in the whole CDM."""
    cohort = study.cohort
    names = [*cohort.defining_codes, *cohort.exclude, *cohort.exclude_before]
    return codesets.resolve(cdm, study, names)


def sample_entries(
    cdm: Cdm, study: Study, codes: Mapping[str, ResolvedCodes], reserved: ArrayLike = ()
) -> Entries:
    """One entry for each person drawn, with `label`, `weight`, `stratum` and `matched_set`, which
    is the id of the set's case. The `reserved` people take no part."""
    controls = study.cohort.controls
    with step("Finding who is eligible"):
        people = eligible(cdm, study.cohort, codes, reserved)
        _add_cells(cdm, controls, people)
    with step("Drawing the controls"):
        pairs = _pairs(people.rows, controls, study.training.seed)
        sample = _matched_sets(people.rows, pairs)

    rows = people.rows
    people.drop(
        rows["label"] & ~rows["person_id"].isin(sample["person_id"]), "Cases: no control was found"
    )
    people.require_both()
    represented = people.rows.loc[people.rows["label"], "group"]
    people.drop(~people.rows["group"].isin(represented), "Non-cases: no case to be matched with")
    population = people.rows.drop_duplicates("person_id").set_index("person_id")
    stratum = strata(population)
    sample["stratum"] = sample["matched_set"].map(stratum)
    non_cases = stratum[~population["label"]].value_counts()
    sample["weight"] = weigh(sample, non_cases) if controls.weights else 1.0
    people.drop(~people.rows["person_id"].isin(sample["person_id"]), "Non-cases: not drawn")

    if controls.index_date == "whole_record":
        # Far enough on for every window to hold the record's last day.
        gap = int(max(0, *(-end for _, end in study.windows.values())))
        sample.loc[~sample["label"], "index_date"] += np.timedelta64(gap, "D")
    short = int((pairs["case"].value_counts() < controls.per_case).sum())
    if short:
        reason = f"Of these, cases with fewer than {controls.per_case} controls"
        people.attrition += [(reason, 0, short), ("Cases and their controls", 0, len(sample))]
    for finding in _findings(controls, short, len(pairs) / non_cases.sum()):
        cdm.note(finding)
    entries = Entries(sample.sort_values(KEY, ignore_index=True), tuple(people.attrition))
    return as_note_samples(cdm, study, entries)


def _add_cells(cdm: Cdm, controls: Controls, people: Funnel) -> None:
    """Add what people are matched on: `group` and `year`, which also make the strata of the
    weights, and `cell`, in which neighbouring years of birth have neighbouring numbers."""
    rows, match = people.rows, controls.match
    traits = pd.DataFrame(
        {
            "sex": rows["sex"] if "sex" in match else 0,
            "sickness": _sickness(cdm, rows) if "sickness" in match else 0,
            "history": rows["observed_from"].dt.year if "history" in match else 0,
        },
        index=rows.index,
    )
    year = rows["birth_year"].astype("int64") if "age" in match else 0
    people.rows = rows.assign(
        group=traits.groupby(["sex", "sickness"]).ngroup(),
        year=year,
        cell=traits.groupby(list(traits)).ngroup() * _YEARS + year,
    )


def _sickness(cdm: Cdm, rows: pd.DataFrame) -> ArrayLike:
    """Each row's band of conditions and drugs per day with any, cut at the cases' quantiles."""
    cases = rows[rows["label"]].drop_duplicates("person_id")
    domains = [DOMAINS["condition"], DOMAINS["drug"]]
    found = cdm.fetch("cohorts/sickness.sql", given_entries(cases), domains=domains).to_pandas()
    density = (found["records"] / found["days"]).set_axis(found["person_id"].astype("int64"))
    shares = np.arange(1, SICKNESS_BANDS) / SICKNESS_BANDS
    cuts = np.quantile(density.reindex(cases["person_id"], fill_value=0), shares)
    return np.asarray(np.searchsorted(cuts, density.reindex(rows["person_id"], fill_value=0)))


def _pairs(rows: pd.DataFrame, controls: Controls, seed: int) -> pd.DataFrame:
    def days(dates: pd.Series) -> ArrayLike:
        return np.asarray(dates, "datetime64[D]").astype(np.int64)

    cases, others = rows[rows["label"]].drop_duplicates("person_id"), rows[~rows["label"]]
    first, last = days(others["first"]), days(others["last"])
    if controls.index_date != "case":
        first, last = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    return draw(
        cases.assign(day=days(cases["index_date"])),
        others[["person_id", "cell"]].assign(first=first, last=last),
        controls.per_case,
        controls.age_within,
        seed,
    )


def _matched_sets(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    cases, controls = (
        rows.loc[pairs[side], [*KEY, "label"]].reset_index(drop=True) for side in pairs
    )
    controls["index_date"] = controls["index_date"].fillna(cases["index_date"])
    sets = [side.assign(matched_set=cases["person_id"]) for side in (cases, controls)]
    return pd.concat(sets).drop_duplicates("person_id", ignore_index=True)


def _findings(controls: Controls, short: int, drawn_share: float) -> Iterator[Finding]:
    if short:
        yield Finding(
            "warning",
            "cohort",
            f"{{count}} cases have fewer than {controls.per_case} controls, and are kept. Lower "
            "per_case, or match less closely.",
            short,
        )
    if controls.index_date == "case" and drawn_share > _DEPLETED:
        yield Finding(
            "warning",
            "leakage",
            "Over half of the eligible non-cases were drawn. Long records are used up first, so "
            'controls may have shorter ones than cases. Lower per_case, or match on "history".',
        )
    if controls.index_date != "case":
        yield Finding(
            "warning",
            "leakage",
            f'Controls are dated by their own records (index_date = "{controls.index_date}"), and '
            "cases by their diagnosis. Calendar time and record length can give the label away, so "
            "the metrics may be far too good.",
        )
    if not controls.weights:
        yield Finding(
            "warning",
            "cohort",
            "Controls are not weighted (weights = false), so precision, F1, AUPRC, probabilities "
            "and the threshold describe this sample and not the population.",
        )
