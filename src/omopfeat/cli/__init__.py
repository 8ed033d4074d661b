"""The command line: options in, tables out.

Commands import their workflows only when they run, which keeps `--help` quick.
"""

from collections.abc import Callable
from typing import Annotated

import typer

from omopfeat.cli import (
    data,
    discover,
    explore,
    labels,
    load,
    notes,
    report,
    review,
    scoring,
    study,
)
from omopfeat.cli.command import Group, Output, command

app = typer.Typer(
    name="omopfeat",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can show local variables, a URL among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _add(parent: typer.Typer, function: Callable[..., Output], name: str | None = None) -> None:
    summary = (function.__doc__ or "").partition("\n")[0]  # whole, where Typer would cut it short
    parent.command(name, short_help=summary)(command(function))


for module in (data, load, explore, study, report, scoring, review, labels, notes, discover):
    for item in module.COMMANDS:
        if isinstance(item, Group):
            group = typer.Typer(no_args_is_help=True, help=item.help, rich_markup_mode=None)
            for name, function in item.commands.items():
                _add(group, function, name)
            app.add_typer(group, name=item.name)
        else:
            _add(app, item)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"omopfeat {version('omopfeat')}")
        raise typer.Exit


@app.callback()
def omopfeat(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Phenotyping on the OMOP Common Data Model. To see it work, run `omopfeat demo`."""


def main() -> None:
    app()
