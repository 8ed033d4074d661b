"""Who can be a case, and who can be a control on which dates."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from omopfeat.cdm.codesets import ResolvedCodes, matches
from omopfeat.cdm.people import to_frame
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.gold import RESERVED
from omopfeat.cohorts.rules import event_days
from omopfeat.errors import InputError
from omopfeat.study.cohort import Cohort
from omopfeat.study.domains import DOMAINS
from omopfeat.study.sampling import SEXES


@dataclass
class Funnel:
    """People on their way into a sample, with a row for each observation period that can still
    serve. `index_date` is null until a control has one, and must lie from `first` to `last`."""

    rows: pd.DataFrame
    attrition: list[tuple[str, int, int]]

    def drop(self, leave_out: ArrayLike, reason: str) -> None:
        """Leave out rows, and count the people who lose their last one."""
        leave_out = np.asarray(leave_out, dtype=bool)
        if not leave_out.any():
            return
        self.rows = self.rows[~leave_out].reset_index(drop=True)
        left = self.rows["person_id"].nunique()
        if removed := self.attrition[-1][2] - left:
            self.attrition.append((reason, removed, left))

    def drop_each(self, leave_out: pd.Series, reason: str) -> None:
        """The same, counting cases and non-cases apart."""
        leave_out = leave_out.to_numpy(bool)
        cases = leave_out & self.rows["label"].to_numpy()
        self.drop(cases, f"Cases: {reason}")
        self.drop(leave_out[~cases], f"Non-cases: {reason}")

    def require_both(self) -> None:
        for name, present in (("case", self.rows["label"]), ("control", ~self.rows["label"])):
            if not present.any():
                steps = "".join(f"; {why}: {count:,}" for why, count, _ in self.attrition[1:])
                raise InputError(
                    f"No one can be a {name} (people in the CDM: {self.attrition[0][2]:,}{steps}). "
                    "Check [cohort]."
                )


def eligible(
    cdm: Cdm, cohort: Cohort, codes: Mapping[str, ResolvedCodes], reserved: ArrayLike
) -> Funnel:
    """The cases, and the non-cases who meet the same criteria on some case's index date."""
    cdm.require("observation_period", "a cohort with sampled controls")
    found = cdm.fetch(
        "cohorts/eligibility.sql",
        cases=matches([codes[str(cohort.case_codes)]]),
        exclude=matches(codes[name] for name in cohort.exclude),
        exclude_before=matches(codes[name] for name in cohort.exclude_before),
        age=cohort.age,
    )
    order = [(name, "ascending") for name in ("person_id", "observed_from", "observed_to")]
    rows = to_frame(found.sort_by(order)).astype({"person_id": "int64", "case_days": "int64"})
    rows = rows.assign(label=rows["case_days"] > 0, index_date=rows["case_date"])
    people = Funnel(rows, [("People in the CDM", 0, rows["person_id"].nunique())])

    people.drop(rows["person_id"].isin(np.asarray(reserved, np.int64)), RESERVED)
    people.drop(
        people.rows["case_days"].between(1, cohort.min_days - 1),
        f"Neither case nor control: {cohort.case_codes!r} on fewer than {cohort.min_days} days",
    )
    if cohort.confirm:
        unconfirmed = people.rows["label"] & ~_confirmed(cdm, cohort, codes, people.rows)
        people.drop(unconfirmed, "Neither case nor control: the diagnosis is not confirmed")
    if cohort.sex:
        people.drop_each(people.rows["sex"] != SEXES[cohort.sex], f"not {cohort.sex}")
    if cohort.age or "age" in cohort.controls.match:
        people.drop_each(people.rows["birth_year"].isna(), "no year of birth")
    people.drop_each(people.rows["excluded"], f"an event of {_either(cohort.exclude)}")
    if cohort.controls.index_date != "case":
        _own_dates(cdm, cohort, people)
    _limit_dates(cohort, people)
    people.require_both()
    return people


def _confirmed(
    cdm: Cdm, cohort: Cohort, codes: Mapping[str, ResolvedCodes], rows: pd.DataFrame
) -> pd.Series:
    cases = rows[rows["label"]].drop_duplicates("person_id")
    confirmed = np.zeros(len(cases), bool)
    for rule in cohort.confirm:
        days = event_days(cdm, cases, [rule.window], matches=matches([codes[rule.codes]]))
        confirmed |= days[:, 0] >= rule.min_days
    return rows["person_id"].isin(cases["person_id"][confirmed])


def _own_dates(cdm: Cdm, cohort: Cohort, people: Funnel) -> None:
    """Date each non-case by their own record, as the papers do."""
    rows = people.rows
    if cohort.controls.index_date == "whole_record":
        dates = rows.groupby("person_id")["observed_to"].transform("max")
    else:
        found = cdm.fetch(
            "cohorts/last_visits.sql", domains=[DOMAINS["visit"], DOMAINS["condition"]]
        )
        last = to_frame(found).astype({"person_id": "int64"}).set_index("person_id")["last_visit"]
        dates = last.reindex(rows["person_id"]).set_axis(rows.index)
    people.rows = rows.assign(index_date=rows["case_date"].where(rows["label"], dates))
    people.drop_each(people.rows["index_date"].isna(), "no record to take an index date from")


def _limit_dates(cohort: Cohort, people: Funnel) -> None:
    """Narrow each row's dates by one criterion after another, dropping those left with none."""

    def narrow(reason: str, first: pd.Series | None = None, last: pd.Series | None = None) -> None:
        rows = people.rows
        if first is not None:
            rows["first"] = rows["first"].mask(first > rows["first"], first)
        if last is not None:
            rows["last"] = rows["last"].mask(last < rows["last"], last)
        fits = rows["index_date"].between(rows["first"], rows["last"])
        people.drop_each(rows["index_date"].notna() & ~fits, f"{reason} on the index date")
        rows = people.rows
        dates = np.sort(rows.loc[rows["label"], "index_date"].to_numpy())
        held = dates.searchsorted(rows["last"], "right") > dates.searchsorted(rows["first"])
        # Without cases this would blame every non-case; `require_both` names the real cause.
        if len(dates):
            people.drop_each(rows["index_date"].isna() & ~held, f"{reason} on the cases' dates")

    people.drop_each(people.rows["observed_from"].isna(), "no observation period")
    people.rows = people.rows.assign(first=pd.col("observed_from"), last=pd.col("observed_to"))
    narrow("not under observation")
    if days := cohort.observed_before:
        first = people.rows["observed_from"] + np.timedelta64(days, "D")
        narrow(f"under {days:,} days of history", first=first)
    if days := cohort.observed_after:
        last = people.rows["observed_to"] - np.timedelta64(days, "D")
        narrow(f"under {days:,} days of follow-up", last=last)
    if cohort.age:
        reason = f"not aged {cohort.age[0]} to {cohort.age[1]}"
        narrow(reason, people.rows["aged_from"], people.rows["aged_to"])
    if cohort.exclude_before:
        reason = f"an earlier event of {_either(cohort.exclude_before)}"
        narrow(reason, last=people.rows["excluded_after"])


def _either(names: tuple[str, ...]) -> str:
    return " or ".join(map(repr, names))
