"""People and entries as parameters of a query, and what the CDM says of them."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from omopfeat.cdm.reader import Cdm

SCAN_RATIO = 8
"""A scan may read this many times the rows that it needs."""
MOST_HASHED = 1_000_000
"""The ids that are sure to fit in `work_mem`. PostgreSQL would search more of them row by row."""


def given_people(people: ArrayLike) -> dict[str, pa.Table]:
    # Several times as fast as np.unique.
    return {"people": pa.table({"person_id": pd.unique(np.sort(np.asarray(people, np.int64)))})}


def among(cdm: Cdm, people: ArrayLike) -> Callable[..., pa.Table]:
    """`cdm.fetch` for templates that read the rows of some people with `of_people`.

    PostgreSQL's planner takes any number of given people for 200, so the way is chosen here.
    """
    given = given_people(people)
    count, way = len(given["people"]), "join"
    if cdm.session.engine == "postgres" and count <= MOST_HASHED:
        person, most = cdm.table("person", "person_id"), SCAN_RATIO * count
        are_few = cdm.fetch("check/rows.sql", table=person, most=most)["n"][0].as_py() >= most
        way = "look up" if are_few else "sift"
    return partial(cdm.fetch, given=given, way=way)


def given_entries(rows: pd.DataFrame) -> dict[str, pa.Table]:
    """`entry` is the position in `rows`."""
    columns = {
        "entry": np.arange(len(rows), dtype=np.int32),
        "person_id": rows["person_id"].to_numpy(np.int64),
        "index_date": rows["index_date"].to_numpy().astype("datetime64[D]"),
    }
    return {"entries": pa.table(columns)}


def to_frame(table: pa.Table) -> pd.DataFrame:
    """A query's rows, with ids that stay integers beside nulls and dates as `datetime64[s]`."""
    types = [
        f.with_type(pa.timestamp("s")) if pa.types.is_date(f.type) else f for f in table.schema
    ]
    return table.cast(pa.schema(types)).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def demographics(cdm: Cdm, rows: pd.DataFrame) -> pd.DataFrame:
    """For each entry: `age` in whole years, `gender_concept_id` and `race_concept_id`.

    A missing month or day of birth is taken as the first, which is how OHDSI counts from the year.
    """
    found = to_frame(cdm.fetch("cohorts/people.sql", given_people(rows["person_id"])))
    person = found.set_index("person_id").reindex(rows["person_id"]).reset_index(drop=True)
    date = rows["index_date"].reset_index(drop=True).dt
    birthday = person["month_of_birth"].fillna(1) * 100 + person["day_of_birth"].fillna(1)
    age = date.year - person["year_of_birth"] - (date.month * 100 + date.day < birthday)
    concepts = person[["gender_concept_id", "race_concept_id"]].fillna(0).astype("int64")
    return age.to_frame("age").join(concepts)


def observed_days(cdm: Cdm, rows: pd.DataFrame, purpose: str) -> pd.DataFrame:
    """For each entry: `days_before` and `days_after` in the observation period that holds its
    index date. Both are -1 where none does."""
    cdm.require("observation_period", purpose)
    found = cdm.fetch("cohorts/observed.sql", given_entries(rows)).to_pandas()
    return found.set_index("entry").reindex(range(len(rows)), fill_value=-1)
