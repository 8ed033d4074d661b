"""What all commands share: connection options, --json, progress, and the way they end."""

import inspect
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from omopfeat import progress
from omopfeat.errors import InputError, OmopfeatError

INTERRUPTED = 130

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's TOML file.")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace CDM tables that exist.")]


@dataclass(frozen=True)
class Group:
    """Commands under one name, such as `review export`."""

    name: str
    help: str
    commands: "dict[str, Callable[..., Output]]"


@dataclass(frozen=True)
class Output:
    """A command's result: `data` for --json, and `parts` (text or Rich tables) for people."""

    data: Any
    parts: Iterable[Any]
    exit_code: int = 0


Commands = list[Callable[..., Output] | Group]


def _option(name: str, kind: Any, default: Any, metavar: str, text: str) -> inspect.Parameter:
    option = typer.Option(envvar=f"OMOPFEAT_{name.upper()}", metavar=metavar, help=text)
    return _keyword(name, Annotated[kind, option], default)


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


_TEXT = str | None
CONNECTION = (
    _option("db", _TEXT, None, "PATH|URL", "A DuckDB file or a postgresql:// URL."),
    _option("cdm_schema", _TEXT, None, "NAME", "By default, the one schema that holds person."),
    _option("vocab_schema", _TEXT, None, "NAME", "By default, the CDM's schema."),
    _option("results_schema", str, "results", "NAME", "The schema for results."),
    _option("results_db", _TEXT, None, "PATH|URL", "Keep results here, and not in --db."),
    _option("connections", int, 4, "N", "The most queries to run at once."),
    _option("statement_timeout", float | None, None, "SECONDS", "PostgreSQL's limit on a query."),
)
_JSON = typer.Option("--json", help="Print the result as JSON.")


def command(function: Callable[..., Output]) -> Callable[..., None]:
    """Make a command of a function that takes a `warehouse` and returns an `Output`.

    Without --db, `warehouse` is an error, or None if that is its default.
    """
    own = dict(inspect.signature(function).parameters)
    wanted = own.pop("warehouse", None)

    def run(as_json: bool, **options: Any) -> None:
        with _ending(as_json):
            if wanted:
                connection = {option.name: options.pop(option.name) for option in CONNECTION}
                options["warehouse"] = _connect(connection, required=wanted.default is not None)
            with _showing_progress():
                output = function(**options)
            from omopfeat.cli.printing import print_json, print_parts

            print_json(output.data) if as_json else print_parts(output.parts)
        if output.exit_code:
            raise typer.Exit(output.exit_code)

    parameters = [
        *own.values(),
        *(CONNECTION if wanted else ()),
        _keyword("as_json", Annotated[bool, _JSON], False),
    ]
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _connect(options: dict[str, Any], required: bool) -> Any:
    # `runs`, `report` and `migrate` need the results alone.
    if not (db := options.pop("db") or (required and options["results_db"])):
        if required:
            raise InputError("No database is named. Add --db, or set OMOPFEAT_DB.")
        return None
    from omopfeat.warehouse import connect

    return connect(db, **options)


@contextmanager
def _ending(as_json: bool) -> Iterator[None]:
    """End a user's error, Ctrl-C or a scheduler's SIGTERM with one message and an exit code."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
        return
    except OmopfeatError as error:
        message, code = str(error), error.exit_code
    except KeyboardInterrupt:
        message, code = "Interrupted. Nothing was left half-written.", INTERRUPTED
    except MemoryError:
        message, code = (
            "Out of memory. Use a smaller cohort or fewer windows.",
            InputError.exit_code,
        )
    finally:
        signal.signal(signal.SIGTERM, before)
    from omopfeat.cli.printing import print_json, printable

    typer.echo(f"Error: {printable(message)}", err=True)
    if as_json:
        print_json({"error": message, "exit_code": code})
    raise typer.Exit(code)


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Bars on a terminal, and plain lines with times anywhere else."""
    if sys.stderr.isatty():
        from rich import progress as bars
        from rich.console import Console

        description = bars.TextColumn("{task.description}", markup=False)
        columns = (bars.SpinnerColumn(), description, bars.BarColumn(), bars.TimeElapsedColumn())
        with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
            token = progress.bars.set(display)
            try:
                yield
            finally:
                progress.bars.reset(token)
        return
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    progress.log.addHandler(handler)
    progress.log.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.log.removeHandler(handler)
