"""The commands on notes, and the test between two methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import omopfeat
from omopfeat.cli.command import Commands, Group, Output
from omopfeat.cli.report import RunId

if TYPE_CHECKING:
    from omopfeat.warehouse import Warehouse

_METHOD = "chosen, or as much of METHOD:WINDOW:VARIANT as is unique."


def annotate(
    warehouse: "Warehouse",
    language: Annotated[str, typer.Option(help="en, sv, or a .toml file of word lists.")] = "en",
    domain: Annotated[
        list[str] | None,
        typer.Option(
            help="A domain of concepts to find, in place of the clinical ones. Repeatable."
        ),
    ] = None,
) -> Output:
    """Store the concepts of new and changed notes in the results schema, as NOTE_NLP rows."""
    from omopfeat.study.notes import CLINICAL_DOMAINS

    done = omopfeat.annotate_notes(warehouse, language, domain or CLINICAL_DOMAINS)
    text = (
        f"Of {done.notes:,} notes, {done.new:,} were new, {done.changed:,} changed and "
        f"{done.unchanged:,} unchanged; {done.removed:,} others were deleted since the last time. "
        f"Wrote {done.mentions:,} mentions to {warehouse.results_schema}.omopfeat_note_nlp."
    )
    return Output(done, [text])


def train_tagger(
    train: Annotated[Path, typer.Argument(metavar="IOB", help="The sentences to learn from.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the tagger.")],
    warehouse: "Warehouse | None" = None,
    development: Annotated[
        Path | None, typer.Option(metavar="IOB", help="Sentences that choose the best epoch.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="IOB", help="Sentences to measure the tagger on.")
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE[=NAME]", help="Keep or rename a type. Repeatable."),
    ] = None,
    min_people: Annotated[
        int, typer.Option(min=1, help="Keep no word that fewer people's notes have.")
    ] = 5,
    epochs: Annotated[int | None, typer.Option(help="By default 10, or more if few.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 1,
) -> Output:
    """Train an entity tagger. With --db, it learns word vectors from that database's notes."""
    from omopfeat.cli.printing import table

    pairs = (text.partition("=") for text in types or ())
    names = {old.strip(): (new or old).strip() for old, _, new in pairs}
    trained = omopfeat.train_tagger(
        train,
        out,
        warehouse,
        development=development,
        test=test,
        types=names,
        min_people=min_people,
        epochs=epochs,
        seed=seed,
    )
    tagger, scores = trained.tagger, trained.scores
    parts: list[object] = []
    if scores is not None:
        headers = ["Type", ">Annotated", ">Found", ">Precision", ">Recall", ">F1"]
        parts.append(table(headers, scores.fillna({"type": "All"}).itertuples(index=False)))
    parts += [f"Wrote a tagger of {', '.join(tagger.types)} to {out}.", tagger.notice]
    data = {"out": out, "types": tagger.types, "sentences": trained.sentences, "scores": scores}
    return Output(data | {"notice": tagger.notice}, parts)


def compare(
    run: RunId,
    first: Annotated[str, typer.Argument(metavar="A", help=_METHOD)],
    second: Annotated[str, typer.Argument(metavar="B", help=_METHOD)],
    warehouse: "Warehouse",
    shuffles: Annotated[int, typer.Option(help="How often to swap the methods' flags.")] = 9999,
) -> Output:
    """Test whether two methods of a run differ by more than chance."""
    from omopfeat.cli.printing import table

    found = omopfeat.compare_methods(run, first, second, warehouse, shuffles)
    rows = [
        (
            row.metric,
            row.first,
            row.second,
            row.difference,
            f"{row.p_value:.4f}".replace("nan", "-"),
        )
        for row in found.itertuples()
    ]
    title = "A is {first_method}, and B is {second_method}.".format_map(found.iloc[0])
    closing = f"Two-sided, from {shuffles:,} shuffles by person, and not adjusted for other tests."
    return Output(found, [title, table(["Metric", ">A", ">B", ">A - B", ">p"], rows), closing])


COMMANDS: Commands = [
    compare,
    Group(
        "notes",
        "Annotate notes, and train an entity tagger.",
        {"annotate": annotate, "train-tagger": train_tagger},
    ),
]
