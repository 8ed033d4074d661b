"""The arguments and options that several commands take, each written once."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import omopfeat
from omopfeat.errors import InputError


def option(metavar: str, text: str, **settings: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, **settings)


def flag(name: str, text: str) -> Any:
    """An option without a value, and without the --no-… that Typer would add."""
    return typer.Option(name, help=text)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


StudyFile = Annotated[Path, argument("STUDY", "The study's TOML file.")]
Model = Annotated[str, argument("MODEL", "A run's id, or a model file.")]
RunId = Annotated[int, argument("RUN", "An id that `omopfeat runs` lists.")]

Out = Annotated[Path | None, option("DIR", "The folder to write files to.")]
Limit = Annotated[int, option("N", "The most rows to show.", min=0)]
Persons = Annotated[int | None, option("N", "How many people. By default, the scenario's own.")]
Seed = Annotated[int, option("S", "The same seed gives the same result.", min=0, max=2**32 - 1)]
BaselineName = Annotated[str | None, option("NAME", "Which baseline, if the study has several.")]
Exact = Annotated[bool, flag("--exact", "Take no sample of a large CDM.")]
ReplaceTables = Annotated[bool, flag("--replace", "Replace CDM tables that exist.")]
ReplaceFile = Annotated[bool, flag("--replace", "Replace the file if it exists.")]
DryRun = Annotated[bool, flag("--dry-run", "Show who would enter and leave, and write nothing.")]


def read_study(path: Path | None) -> "omopfeat.Study | None":
    return omopfeat.Study.from_file(path) if path else None


def model_name(model: str) -> int | str:
    return int(model) if model.isdecimal() and len(model) < 20 else model


class Options:
    """Options that go together. A command takes them all as one parameter of a subclass."""

    def arguments(self) -> dict[str, Any]:
        """The options, as the command's Python function takes them."""
        return vars(self)


def _date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is no date. Write it as YYYY-MM-DD.") from None


@dataclass
class Timing(Options):
    as_of: Annotated[
        datetime.date | None, option("DATE", "Ignore data after this date.", parser=_date)
    ] = None
    index: Annotated[
        Literal["entry", "as-of", "everyone"],
        typer.Option(
            help="Take each entry at its own date, each of the cohort's people at --as-of, "
            "or everyone under observation at --as-of."
        ),
    ] = "entry"


@dataclass
class Population(Timing):
    population: Annotated[
        Path | None, option("STUDY", "Take this study's [cohort] in place of the model's.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        study = self.population and omopfeat.Study.population_from_file(self.population)
        return super().arguments() | {"population": study}


@dataclass
class Publishing(Options):
    days: Annotated[
        int | None, option("N", "End each entry within N days. By default, [publish] days.")
    ] = None
    cohort_table: Annotated[
        str | None, option("SCHEMA.TABLE", "Also write to this shared OHDSI table.")
    ] = None
    keep: Annotated[
        int | None, option("N", "How many publications to keep. By default as last time, or 10.")
    ] = None
    max_change: Annotated[
        float, option("SHARE", "Refuse a larger change in the cohort's size.")
    ] = 0.25
    force: Annotated[bool, flag("--force", "Publish in spite of the safety checks.")] = False
    dry_run: DryRun = False


@dataclass
class Connection(Options):
    db: Annotated[
        str | None,
        option(
            "PATH|URL",
            "A DuckDB file, a postgresql:// URL, libpq's service=NAME, or sc://host:port for "
            "Spark Connect.",
            envvar="OMOPFEAT_DB",
        ),
    ] = None
    cdm_schema: Annotated[
        str | None,
        option(
            "NAME",
            "The CDM's schema. By default, the only one that holds person; load and synth "
            "create cdm.",
            envvar="OMOPFEAT_CDM_SCHEMA",
        ),
    ] = None
    vocab_schema: Annotated[
        str | None,
        option(
            "NAME",
            "The vocabulary's schema. By default, the CDM's.",
            envvar="OMOPFEAT_VOCAB_SCHEMA",
        ),
    ] = None
    results_schema: Annotated[
        str, option("NAME", "The schema for results.", envvar="OMOPFEAT_RESULTS_SCHEMA")
    ] = "results"
    results_db: Annotated[
        str | None,
        option(
            "PATH|URL",
            "Keep results here, and not in --db. Commands that store results need it if --db is "
            "read-only or Spark.",
            envvar="OMOPFEAT_RESULTS_DB",
        ),
    ] = None
    connections: Annotated[
        int, option("N", "The most queries to run at once.", envvar="OMOPFEAT_CONNECTIONS")
    ] = 4
    statement_timeout: Annotated[
        float | None,
        option(
            "SECONDS",
            "A limit on each query, for PostgreSQL alone. By default, the server's.",
            envvar="OMOPFEAT_STATEMENT_TIMEOUT",
        ),
    ] = None

    def warehouse(self, required: bool) -> "omopfeat.Warehouse | None":
        options = dict(self.arguments())
        # `runs`, `report` and `migrate` need the results alone.
        if db := options.pop("db") or (required and self.results_db):
            return omopfeat.connect(db, **options)
        if required:
            raise InputError("No database is named. Add --db, or set OMOPFEAT_DB.")
        return None
