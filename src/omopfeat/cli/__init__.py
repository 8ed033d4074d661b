"""The command line: options in, tables out.

Commands reach their workflows through `omopfeat`, which imports each on first use. No module here
imports pandas or Rich at its top, which keeps `--help` quick.
"""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from omopfeat.cli import data, demo, discover, explore, notes, review, runs, scoring, study
from omopfeat.cli.command import Command, Group, add
from omopfeat.cli.options import Connection

REVIEW = Group(
    "Judge a model by chart review.",
    {"export": review.export_review, "import": review.import_review},
)
NOTES = Group(
    "Annotate notes, and train an entity tagger.",
    {"annotate": notes.annotate_notes, "train-tagger": notes.train_tagger},
)
SECTIONS: dict[str, dict[str, Command | Group]] = {
    "The main path": {
        "demo": demo.demo,
        "load": data.load,
        "check": explore.check,
        "init": explore.init,
        "run": study.run,
        "score": scoring.score,
    },
    "Writing a study": {
        "concepts": explore.concepts,
        "keywords": explore.keywords,
        "sql": study.sql,
        "features": study.features,
        "baseline": study.baseline,
        "synth": data.synth,
    },
    "Stored runs": {
        "runs": runs.runs,
        "report": runs.report,
        "compare": runs.compare,
        "anchors": runs.anchors,
        "migrate": data.migrate,
    },
    "Judging a phenotype": {
        "validate": scoring.validate,
        "review": REVIEW,
        "evaluate-rule": review.evaluate_rule,
    },
    "Published cohorts": {
        "publish-baseline": scoring.publish_baseline,
        "publications": scoring.publications,
        "rollback": scoring.rollback,
    },
    "Clinical text": {"notes": NOTES, "discover": discover.discover, "matches": discover.matches},
}


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would say that --db is no option, when it only stands too early."""
        option = args[0].partition("=")[0] if args else ""
        if option.startswith("--") and option[2:].replace("-", "_") in Connection.__annotations__:
            ctx.fail(f"{option} goes after the command, as in: omopfeat check {option} ...")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Typer groups commands only in Rich's panels, and Rich is slow to import."""
        width = max(map(len, self.commands))
        for title, names in SECTIONS.items():
            rows = [(name.ljust(width), self.commands[name].help or "") for name in names]
            with formatter.section(title):
                formatter.write_dl([(name, text.partition("\n")[0]) for name, text in rows])


app = typer.Typer(
    name="omopfeat",
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can show local variables, a URL among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for section in SECTIONS.values():
    add(app, section)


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
    """Phenotyping on the OMOP Common Data Model. To see it work: omopfeat demo"""


def main() -> None:
    app()
