"""From a study's [cohort] to its entries."""

import pandas as pd
import pyarrow as pa

from omopfeat.cdm import codesets
from omopfeat.cdm.people import given_people, observed_days, to_frame
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.cohorts.note_samples import as_note_samples
from omopfeat.cohorts.sampling import sample_entries, sampling_codes
from omopfeat.cohorts.sources import listed_rows
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.cohort import Cohort, Label, label_text


def find_entries(cdm: Cdm, study: Study) -> Entries:
    """The cohort's entries. A label from a column comes with them, null where it is neither
    positive nor negative. Those of a sampled cohort are the sample, and no population."""
    cohort = study.cohort
    if cohort.is_sampled:
        return sample_entries(cdm, study, sampling_codes(cdm, study))
    with step("Finding the cohort"):
        entries = _first_events(cdm, study) if cohort.first else _listed(cdm, study)
        unknown = cdm.fetch("cohorts/unknown_people.sql", given_people(entries.people))
        is_unknown = entries.rows["person_id"].isin(unknown["person_id"].to_numpy())
        entries = entries.without(is_unknown, "The person is not in the CDM")
        if cdm.as_of:
            is_later = entries.rows["index_date"] > pd.Timestamp(cdm.as_of)
            entries = entries.without(is_later, f"The index date is after {cdm.as_of}")
        return as_note_samples(cdm, study, _observed(cdm, cohort, entries))


def _first_events(cdm: Cdm, study: Study) -> Entries:
    name = str(study.cohort.first)
    matches = codesets.matches(codesets.resolve(cdm, study, [name]).values())
    rows = to_frame(cdm.fetch("cohorts/first_events.sql", matches=matches).drop_null())
    rows = rows.astype({"person_id": "int64"}).sort_values(KEY, ignore_index=True)
    return Entries.start(rows, f"people with an event of {name!r}")


def _listed(cdm: Cdm, study: Study) -> Entries:
    cohort, label = study.cohort, study.label
    rows = to_frame(listed_rows(cdm, cohort, label.column if label else None))
    source = cohort.file.name if cohort.file else cohort.table or "the cohort's query"
    entries = Entries.start(rows, f"rows in {source}")
    entries = entries.without(entries.rows["person"].isna(), "No person is given")
    entries = entries.without(entries.rows["index_date"].isna(), "No index date is given")
    is_placeholder = ~entries.rows["index_date"].dt.year.between(1900, 2999)
    entries = entries.without(is_placeholder, "The index date is a placeholder, such as 9999-12-31")
    if cohort.person_source_value:
        entries = _by_record_number(cdm, entries)
    rows = entries.rows.rename(columns={"person": "person_id"}).astype({"person_id": "int64"})
    if label and label.column:
        rows = rows.assign(label=_classes(rows["label"], label)).sort_values([*KEY, "label"])
    else:
        rows = rows[KEY].sort_values(KEY)
    is_repeat = rows.duplicated(KEY)
    if "label" in rows and is_repeat.any():
        _refuse_conflicts(rows)
    return entries.having(rows).without(is_repeat, "A repeat of another entry")


def _by_record_number(cdm: Cdm, entries: Entries) -> Entries:
    numbers = pa.table({"person": pa.array(entries.rows["person"].unique(), pa.string())})
    found = to_frame(cdm.fetch("cohorts/by_source_value.sql", {"people": numbers}))
    shared = found["person"].duplicated(keep=False)
    entries = entries.without(
        ~entries.rows["person"].isin(found["person"]), "The record number is not in the CDM"
    )
    entries = entries.without(
        entries.rows["person"].isin(found["person"][shared]),
        "The record number belongs to several people",
    )
    ids = found[~shared].set_index("person")["person_id"].reindex(entries.rows["person"])
    return entries.having(entries.rows.assign(person=ids.array))


def _classes(values: pd.Series, label: Label) -> pd.Series:
    place, distinct = values.factorize()
    classes = [label.values.get(label_text(value)) for value in distinct]
    if classes and all(case is None for case in classes):
        seen = ", ".join(map(repr, values.value_counts().index[:5]))
        raise InputError(
            f"No value of the column {label.column} is positive or negative; its commonest are "
            f"{seen}. List the values under [label], as positive = [...] and negative = [...]."
        )
    return pd.Series(pd.array(classes, "boolean").take(place, allow_fill=True), values.index)


def _refuse_conflicts(rows: pd.DataFrame) -> None:
    labelled = rows.dropna().drop_duplicates()
    conflicts = labelled[labelled.duplicated(KEY)]
    if len(conflicts):
        person, date = conflicts["person_id"].iloc[0], conflicts["index_date"].iloc[0]
        raise InputError(
            f"Conflicting labels: person {person} on {date:%Y-%m-%d} is both a case and a "
            f"non-case ({len(conflicts):,} such in all). Keep one label for each entry."
        )


def _observed(cdm: Cdm, cohort: Cohort, entries: Entries) -> Entries:
    required = {"before": cohort.observed_before, "after": cohort.observed_after}
    for side, days in required.items():
        if days is not None:
            observed = observed_days(cdm, entries.rows, f"cohort.observed_{side}")[f"days_{side}"]
            entries = entries.without(observed < 0, "Not under observation on the index date")
            entries = entries.without(
                observed[observed >= 0] < days,
                f"Observed for under {days:,} days {side} the index date",
            )
    return entries
