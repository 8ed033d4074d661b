"""The rows of a cohort as its table, query or file lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.study.cohort import Cohort
from omopfeat.study.section import suggest
from omopfeat.warehouse import Sql, identifier

DEFINITION = "cohort_definition_id"


@dataclass(frozen=True)
class Listing:
    """A table or a query that lists people and dates."""

    relation: Sql
    columns: list[str]
    dates: Sequence[Sql]
    """The columns that have the type DATE."""
    setting: str

    @classmethod
    def open(cls, cdm: Cdm, cohort: Cohort, section: str) -> "Listing":
        setting = f"{section}.{'table' if cohort.table else 'sql'}"
        if cohort.table:
            relation = cdm.catalog.named(cohort.table, setting).name
        else:
            # The line breaks keep a closing comment from swallowing the bracket.
            relation = Sql(f"(\n{str(cohort.sql).strip().rstrip(';')}\n)")
        schema = cdm.fetch("cohorts/columns.sql", source=relation).schema
        dates = [identifier(field.name) for field in schema if pa.types.is_date(field.type)]
        return cls(relation, schema.names, dates, setting)

    def column(self, names: list[str]) -> Sql:
        """The first of these columns that there is, in any case."""
        for name in names:
            found = [column for column in self.columns if column.lower() == name.lower()]
            if found:
                return identifier(name if name in found else found[0])
        raise InputError(
            f"{self.setting} has no column {' or '.join(names)}. {suggest(names[0], self.columns)}"
        )

    def values(self, cdm: Cdm, cohort: Cohort) -> dict[str, Any]:
        """What a template needs to read the people and dates of one cohort."""
        definition = None
        if cohort.cohort_definition_id is not None:
            definition = self.column([DEFINITION])
        elif DEFINITION in map(str.lower, self.columns):
            ids = cdm.fetch(
                "cohorts/definitions.sql", source=self.relation, column=self.column([DEFINITION])
            )
            if len(ids) > 1:
                raise InputError(f"{self.setting} holds several cohorts. Set {DEFINITION}.")
        return {
            "source": self.relation,
            "person": self.column(cohort.person_columns),
            "date": self.column(cohort.date_columns),
            "is_date": self.column(cohort.date_columns) in self.dates,
            "definition": definition,
            "definition_id": cohort.cohort_definition_id,
        }


def listed_rows(cdm: Cdm, cohort: Cohort, label: str | None) -> pa.Table:
    """`person` (an id, or a record number as text), `index_date` and `label` as text."""
    if cohort.file:
        return _from_file(cdm, cohort.file, cohort, label)
    listing = Listing.open(cdm, cohort, "cohort")
    label_column = listing.column([label]) if label else None
    rows = cdm.fetch("cohorts/listed.sql", label=label_column, **listing.values(cdm, cohort))
    person = pc.utf8_trim_whitespace(rows["person"])
    person = pc.if_else(pc.equal(person, ""), None, person)
    if not cohort.person_source_value:
        try:
            person = pc.replace_substring_regex(person, r"^(-?\d{1,15})\.0*$", r"\1").cast("int64")
        except pa.ArrowInvalid:
            raise InputError(
                f"{listing.setting}: the column of people holds something other than exact whole "
                "numbers. Store ids as BIGINT, or name a column of record numbers with "
                "person_source_value."
            ) from None
    return rows.set_column(0, "person", person)


def _from_file(cdm: Cdm, path: Path, cohort: Cohort, label: str | None) -> pa.Table:
    from omopfeat.files.tables import read_table

    people, dates = cohort.person_columns, cohort.date_columns
    wanted = cohort.cohort_definition_id
    optional = [[label] if label else [], [] if wanted is None else [DEFINITION]]
    sheet = read_table(path, [people, dates, *filter(None, optional)], sheet=cohort.sheet)
    if sheet.footers:
        message = f"{path.name} ends in {len(sheet.footers)} row(s) of remarks, which were skipped."
        cdm.note(Finding("warning", "cohort", message))
    read_people = sheet.record_numbers if cohort.person_source_value else sheet.ids
    rows = pa.table(
        {
            "person": read_people(people),
            "index_date": sheet.dates(dates, cohort.date_order),
            "label": sheet.texts(label) if label else pa.nulls(len(sheet), pa.string()),
        }
    )
    if wanted is not None:
        return rows.filter(pc.equal(sheet.ids(DEFINITION), wanted))
    if sheet.has(DEFINITION) and len(sheet.texts(DEFINITION).unique()) > 1:
        raise InputError(f"{path} holds several cohorts. Set {DEFINITION} in [cohort].")
    return rows
