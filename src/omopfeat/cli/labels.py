"""The commands that help a study to make its own labels."""

from typing import TYPE_CHECKING, Annotated

import typer

import omopfeat
from omopfeat.cli.command import Commands, Output

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse


def keywords(
    terms: Annotated[
        list[str], typer.Argument(metavar="TERM...", help="Names in quotes, or concept ids.")
    ],
    warehouse: "Warehouse",
    name: Annotated[str, typer.Option(help="The name of the code set.")] = "keywords",
    domain: Annotated[
        list[str] | None, typer.Option(help="Keep this domain alone. It can be repeated.")
    ] = None,
) -> Output:
    """Expand a phenotype's name or seed concepts into a code set, to edit and put in a study."""
    from omopfeat.workflows.keywords import code_set_text

    parsed = [int(term) if term.strip().isdecimal() and len(term) < 30 else term for term in terms]
    found = omopfeat.keywords(parsed, warehouse, domains=domain or ())
    return Output(found, [code_set_text(found, name)])


def anchors(
    run: Annotated[int, typer.Argument(metavar="RUN", help="The id of a stored run.")],
    warehouse: "Warehouse",
    top: Annotated[int, typer.Option(help="The most concepts to suggest.")] = 10,
) -> Output:
    """Suggest further keywords from a run's chosen model."""
    from omopfeat.cli.printing import table
    from omopfeat.workflows.keywords import concept_line

    found = omopfeat.suggest_anchors(run, warehouse, top=top)
    if found.empty:
        return Output(found, ["No concept points to cases in that run's chosen model."])
    shares = found[["name", "domain", "share_of_cases", "share_of_controls"]]
    parts = [
        table(["Concept", "Domain", ">Of cases", ">Of controls"], shares.itertuples(index=False)),
        "To make one an anchor, add its line to the keywords' concepts. Choose only those that "
        "hardly anyone has without the phenotype.",
        *(concept_line(row.concept_id, row.name) for row in found.itertuples()),
    ]
    return Output(found, parts)


COMMANDS: Commands = [keywords, anchors]
