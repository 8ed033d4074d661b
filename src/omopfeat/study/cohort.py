"""The [cohort] and [label] tables of a study."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from omopfeat.study.sampling import Confirmation, Controls, Years
from omopfeat.study.section import AtLeastOne, Days, Id, Section, StudyPath, Switch, Text
from omopfeat.study.windows import Window


class Cohort(Section):
    """Where the entries come from."""

    table: Text | None = None
    """A table or view, as `schema.name`. The schema can be left out if the name is unique."""
    file: StudyPath | None = None
    """A CSV, TSV, XLSX or Parquet file."""
    sql: Text | None = None
    """One query, which runs read-only."""
    first: Text | None = None
    """A code set. The entries are each person's first event of it."""
    cases: Text | None = None
    """A code set. Its first event makes a case, and controls are sampled."""
    keywords: Text | None = None
    """As `cases`, with the labels tagged as noisy."""
    person_id: Text | None = None
    """The column of ids. By default, `person_id` or `subject_id`."""
    index_date: Text | None = None
    """The column of dates. By default, `index_date` or `cohort_start_date`."""
    person_source_value: Text | None = None
    """Instead of ids, a column of record numbers to find in `person.person_source_value`."""
    cohort_definition_id: Id | None = None
    """The cohort to take from an OHDSI cohort table. Required if it holds several."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether a file's dates have the day or the month first."""
    sheet: Text | None = None
    """The workbook's sheet."""
    observed_before: Days | None = None
    """Days required before the index date, in the observation period that holds it."""
    observed_after: Days | None = None
    """The same after the index date."""
    min_days: AtLeastOne = 1
    """Sampled cohorts: the distinct days with an event that a case needs."""
    confirm: tuple[Confirmation, ...] = ()
    """With `cases`: further events, of which a case must have one."""
    exclude: tuple[Text, ...] = ()
    """Sampled cohorts: leave out people with an event of these code sets at any time."""
    exclude_before: tuple[Text, ...] = ()
    """Sampled cohorts: leave out people with such an event before the index date."""
    age: tuple[Years, Years] | None = None
    """Sampled cohorts: the lowest and highest age in whole years on the index date."""
    sex: Literal["female", "male"] | None = None
    """Sampled cohorts: keep only this sex."""
    controls: Controls = Controls()
    """How the controls are drawn."""

    @property
    def case_codes(self) -> str | None:
        """The code set whose first event makes a case."""
        return self.cases or self.keywords

    @property
    def defining_codes(self) -> list[str]:
        """The code sets that decide who is a case."""
        return [self.case_codes, *(each.codes for each in self.confirm)] if self.case_codes else []

    @property
    def is_sampled(self) -> bool:
        """Whether the entries are cases with a sample of controls, and so no population."""
        return self.case_codes is not None

    @property
    def person_columns(self) -> list[str]:
        """The names that the column of people may have."""
        named = self.person_source_value or self.person_id
        return [named] if named else ["person_id", "subject_id"]

    @property
    def date_columns(self) -> list[str]:
        return [self.index_date] if self.index_date else ["index_date", "cohort_start_date"]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.exactly_one("table", "file", "sql", "first", "cases", "keywords")
        for key in ("min_days", "exclude", "exclude_before", "age", "sex", "controls"):
            self.only_with(key, "cases", "keywords")
        self.only_with("confirm", "cases")
        if self.age and self.age[0] > self.age[1]:
            raise ValueError(f"age = {list(self.age)} holds no age. Put the lower one first.")
        if self.is_sampled and self.index_date:
            raise ValueError(
                "index_date names a column here. The controls' goes under [cohort.controls]."
            )
        self.only_with("cohort_definition_id", "table", "file", "sql")
        self.only_with("person_source_value", "table", "file", "sql")
        self.only_with("date_order", "file")
        self.only_with("sheet", "file")
        if self.person_id and self.person_source_value:
            raise ValueError("give person_id or person_source_value, not both.")
        return self


def label_text(value: Any) -> str:
    """A label's value as it is compared: without case, padding or a spreadsheet's ".0"."""
    if not isinstance(value, str | int | float):
        raise ValueError(f"{value!r} cannot be a label's value. Use text or a number.")
    text = " ".join(str(value).split()).casefold()
    whole, point, fraction = text.partition(".")
    return whole if point and whole.lstrip("-").isdigit() and not fraction.strip("0") else text


LabelValues = tuple[Annotated[str, BeforeValidator(label_text)], ...]


class Label(Section):
    """What makes an entry a case: a column's value, or an event in a window."""

    column: Text | None = None
    """The column of the cohort that holds the label."""
    positive: LabelValues | None = None
    """Its values for a case, in any case or padding. By default, 1, true, t, yes and y."""
    negative: LabelValues | None = None
    """Its values for a non-case. By default, 0, false, f, no and n."""
    codes: Text | None = None
    """A code set. A case has an event of it in `window`."""
    table: Text | None = None
    """An OHDSI cohort table. A case enters it in `window`."""
    cohort_definition_id: Id | None = None
    """The cohort to take from `table`."""
    window: Window | None = None
    """The days in which the event counts. Required with `codes` and `table`."""
    min_days: AtLeastOne = 1
    """Distinct days that must have an event."""
    require_follow_up: Switch = False
    """Leave out entries whose observation ends before the window does."""
    keep_events: Switch = False
    """Let the label's own events be features. This is recorded as a warning."""

    @property
    def kind(self) -> str:
        """What stands behind the label: a given column, codes, or another cohort."""
        return "gold" if self.column else "codes" if self.codes else "cohort"

    @property
    def values(self) -> dict[str, bool]:
        """The class of each value of the column."""
        usual = dict.fromkeys(("1", "true", "t", "yes", "y"), True)
        usual |= dict.fromkeys(("0", "false", "f", "no", "n"), False)
        given = {True: self.positive, False: self.negative}
        classes = {value: case for value, case in usual.items() if given[case] is None}
        return classes | {value: case for case in given for value in given[case] or ()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.exactly_one("column", "codes", "table")
        for key in ("positive", "negative"):
            self.only_with(key, "column")
        for key in ("window", "min_days", "require_follow_up"):
            self.only_with(key, "codes", "table")
        self.only_with("keep_events", "codes")
        self.only_with("cohort_definition_id", "table")
        if both := set(self.positive or ()) & set(self.negative or ()):
            raise ValueError(f"{min(both)!r} is both positive and negative. Remove one.")
        if not self.column and self.window is None:
            raise ValueError("add the days in which the event counts, as window = [1, 365].")
        if self.require_follow_up and self.window and self.window[1] == float("inf"):
            raise ValueError("no one is followed up for ever. Give the window a last day.")
        return self


class Gold(Section):
    """People with trusted labels, who are the test set and are never trained on."""

    cohort: Cohort
    """Who they are. It cannot be sampled."""
    label: Label
    """Which of them are cases."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cohort.is_sampled:
            raise ValueError("its cohort cannot be sampled. Use table, file, sql or first.")
        if self.label.column and self.cohort.first:
            raise ValueError("a cohort of first events has no columns. Use codes in its label.")
        return self
