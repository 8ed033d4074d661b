"""The command line: options in, tables out.

Commands import their workflows only when they run, which keeps `--help` quick.
"""

from typing import Annotated

import typer

from omopfeat.cli import data, study
from omopfeat.cli.command import command

app = typer.Typer(
    name="omopfeat",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can show local variables, a URL among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for function in (
    data.demo,
    data.synth,
    study.sql,
    study.features,
    study.baseline,
    study.run,
    study.runs,
    data.migrate,
):
    app.command()(command(function))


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
