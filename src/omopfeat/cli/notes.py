"""The commands under `notes`."""

from pathlib import Path
from typing import Annotated

import typer

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import Seed, argument, option
from omopfeat.cli.printing import table


def annotate_notes(
    warehouse: "omopfeat.Warehouse",
    language: Annotated[str, option("CODE|FILE", "en, sv, or a .toml file of word lists.")] = "en",
    domains: Annotated[
        list[str] | None,
        typer.Option(
            "--domain",
            metavar="NAME",
            help="Find this domain, and not the clinical ones. Repeatable.",
        ),
    ] = None,
) -> Output:
    """Store the concepts of new and changed notes, as NOTE_NLP rows."""
    from omopfeat.study.notes import CLINICAL_DOMAINS

    done = omopfeat.annotate_notes(
        warehouse, language=language, domains=domains or CLINICAL_DOMAINS
    )
    text = (
        f"Of {done.notes:,} notes, {done.new:,} were new, {done.changed:,} changed and "
        f"{done.unchanged:,} unchanged; {done.removed:,} others were deleted since the last time. "
        f"Wrote {done.mentions:,} mentions to {warehouse.results_schema}.omopfeat_note_nlp."
    )
    return Output(done, [text])


def train_tagger(
    train: Annotated[Path, argument("IOB", "The sentences to learn from.")],
    out: Annotated[Path, option("FILE", "The tagger's file to write.")],
    warehouse: "omopfeat.Warehouse | None" = None,
    development: Annotated[
        Path | None, option("IOB", "Sentences that choose the best epoch.")
    ] = None,
    test: Annotated[Path | None, option("IOB", "Sentences to measure the tagger on.")] = None,
    types: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="TYPE[=NAME]", help="Keep or rename a type. Repeatable."),
    ] = None,
    min_people: Annotated[
        int, option("N", "Keep no word that fewer people's notes have.", min=1)
    ] = 5,
    epochs: Annotated[
        int | None, option("N", "Passes over IOB. By default 10, or more if it is short.")
    ] = None,
    seed: Seed = 1,
) -> Output:
    """Train an entity tagger. With --db, it learns word vectors from that database's notes."""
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
