"""`concepts`: search the vocabulary and the records' source values."""

from dataclasses import dataclass

import pandas as pd

from omopfeat.cdm.profile import ReadableCdm, sample_people
from omopfeat.cdm.search import search
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.warehouse import Warehouse


@dataclass(frozen=True, eq=False)
class Concepts:
    """`rows` are the first of `matches` in all. `basis` says whose records were counted."""

    rows: pd.DataFrame
    matches: int
    basis: str
    findings: list[Finding]


def concepts(text: str, warehouse: Warehouse, *, limit: int = 25, exact: bool = False) -> Concepts:
    """Find names that hold all the words of `text`, codes that start with it, and its id.

    In a large CDM the counts are those of a sample of people, unless `exact` is set.
    """
    if limit < 1:
        raise InputError(f"--limit is {limit}, and must be at least 1.")
    with warehouse.database.reading() as session, step("Searching"):
        cdm = ReadableCdm(session, warehouse)
        sample = sample_people(cdm, exact)
        found = search(cdm, text, sample)
        if not cdm.find("concept"):
            message = "No concept table can be read, so names were not searched. See `check`."
            cdm.note(Finding("warning", "codes", message))
    return Concepts(found.head(limit), len(found), str(sample), cdm.findings)
