"""From a function to a command: shared options, --json, progress, and the way it ends."""

import inspect
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from omopfeat import progress
from omopfeat.cli.options import Connection, Options, flag
from omopfeat.cli.printing import print_json, print_parts, printable
from omopfeat.errors import InputError, OmopfeatError

INTERRUPTED = 130


@dataclass(frozen=True)
class Output:
    """A command's result: `data` for --json, and `parts` (text or Rich tables) for people."""

    data: Any
    parts: Iterable[Any]
    exit_code: int = 0


Command = Callable[..., Output]


@dataclass(frozen=True)
class Group:
    """Commands under one name, such as `review export`."""

    help: str
    commands: dict[str, Command]


@dataclass
class Format(Options):
    as_json: Annotated[bool, flag("--json", "Print the result as JSON.")] = False


def add(parent: typer.Typer, commands: Mapping[str, Command | Group]) -> None:
    for name, item in commands.items():
        if isinstance(item, Group):
            group = typer.Typer(no_args_is_help=True, help=item.help, rich_markup_mode=None)
            add(group, item.commands)
            parent.add_typer(group, name=name)
        else:
            parent.command(name, help=item.__doc__, short_help=item.__doc__)(_for_typer(item))


def _for_typer(function: Command) -> Callable[..., None]:
    """Spread `warehouse`, and each parameter that is a set of `Options`, into their options.

    Without --db, `warehouse` is an error, or None if that is its default.
    """
    own = dict(inspect.signature(function).parameters)
    sets: dict[str, type[Options]] = {
        name: each.annotation
        for name, each in own.items()
        if isinstance(each.annotation, type) and issubclass(each.annotation, Options)
    } | {"warehouse": Connection}

    def run(as_json: bool, **given: Any) -> None:
        for name, kind in sets.items():
            given[name] = kind(
                **{key: given.pop(key) for key in inspect.signature(kind).parameters}
            )
        with _ending(as_json):
            required = own["warehouse"].default is not None
            given["warehouse"] = given["warehouse"].warehouse(required)
            with _showing_progress():
                output = function(**given)
            print_json(output.data) if as_json else print_parts(output.parts)
        if output.exit_code:
            raise typer.Exit(output.exit_code)

    parameters = [each for name, each in own.items() if name not in sets]
    for kind in (*sets.values(), Format):
        parameters += inspect.signature(kind).parameters.values()
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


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
