"""`notes annotate` and `notes train-tagger`."""

import datetime
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from omopfeat.cdm.notes import given_notes, in_order
from omopfeat.cdm.reader import Cdm, open_cdm
from omopfeat.errors import InputError
from omopfeat.features.notes.reading import note_batches, read_texts
from omopfeat.features.notes.recorded import TERM_COLUMNS, term_columns
from omopfeat.features.notes.vocabulary import concept_index
from omopfeat.progress import step
from omopfeat.results.notes import STATE, annotated, replace_mentions
from omopfeat.results.store import writing
from omopfeat.study.notes import CLINICAL_DOMAINS
from omopfeat.study.section import suggest
from omopfeat.text import tagger as tagging
from omopfeat.text.batches import batch_bounds
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import load_language
from omopfeat.text.mentions import find_mentions
from omopfeat.text.scanning import as_strings, scan
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.output import output_folder

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Annotation:
    """How many notes there are, what became of them, and how many mentions were added."""

    notes: int
    new: int
    changed: int
    unchanged: int
    removed: int
    mentions: int


def annotate_notes(
    warehouse: Warehouse, *, language: FilePath = "en", domains: Sequence[str] = CLINICAL_DOMAINS
) -> Annotation:
    """Bring `omopfeat_note_nlp` up to date with the NOTE table.

    Each batch of notes is stored all at once, so a job that is cut short goes on where it stopped.
    """
    rules = load_language(Path(language))
    _ = warehouse.results  # refuses at once if there is nowhere to store mentions
    # Sessions take turns, since one DuckDB file cannot be read and written at once.
    with open_cdm(warehouse) as cdm:
        notes = _every_note(cdm, with_digest=True)
        index = concept_index(cdm, rules, domains)
    system = f"omopfeat {version('omopfeat')}"
    decided_by = json.dumps([system, index.digest(), rules.rules], sort_keys=True)
    annotator = hashlib.sha256(decided_by.encode()).hexdigest()[:16]

    with writing(warehouse) as store:
        before = annotated(store)
        gone = before.loc[~before["note_id"].isin(notes["note_id"]), "note_id"]
        replace_mentions(store, gone, pd.DataFrame(), pd.DataFrame())
    same = notes.assign(annotator=annotator).merge(before.astype({"digest": "str"}), on=STATE)
    due, added = notes[~notes["note_id"].isin(same["note_id"])], 0
    bounds = note_batches(due)
    with step("Annotating notes", len(bounds)) as advance:
        for first, end in bounds:
            own = due.iloc[first:end]
            with open_cdm(warehouse) as cdm:
                found = cdm.fetch("notes/texts.sql", given_notes(own), with_digest=True)
            texts = found.sort_by("note_id").to_pandas().assign(annotator=annotator)
            mentions = _note_nlp(texts, index).assign(nlp_system=system)
            with writing(warehouse) as store:
                replace_mentions(store, own["note_id"], texts, mentions)
            added += len(mentions)
            advance()
    changed = int(due["note_id"].isin(before["note_id"]).sum())
    return Annotation(len(notes), len(due) - changed, changed, len(same), len(gone), added)


def _every_note(cdm: Cdm, with_digest: bool) -> pd.DataFrame:
    cdm.require("note", "reading notes")
    with step("Listing the notes"):
        listed = cdm.fetch("notes/every.sql", with_digest=with_digest)
    return in_order(listed, ["person_id", "note_id"])


def _note_nlp(notes: pd.DataFrame, index: ConceptIndex) -> pd.DataFrame:
    texts = notes["text"].tolist()
    found = find_mentions(texts, index).to_pandas().fillna({"level": "", "section": ""})
    ways = found[["level", "section"]].drop_duplicates(ignore_index=True)
    terms = pd.DataFrame(map(term_columns, ways["level"], ways["section"]), columns=TERM_COLUMNS)
    found = found.merge(ways.join(terms), how="left")
    spans = zip(*(found[name].tolist() for name in ("note", "start", "end")), strict=True)
    now = pd.Timestamp(datetime.datetime.now(datetime.UTC).replace(tzinfo=None, microsecond=0))
    return found[TERM_COLUMNS].assign(
        note_id=notes["note_id"].to_numpy(np.int64)[found["note"]],
        offset=found["start"].astype("str"),
        lexical_variant=[texts[note][start:end] for note, start, end in spans],
        note_nlp_concept_id=found["concept_id"],
        nlp_date=now.normalize(),
        nlp_datetime=now,
    )


@dataclass(frozen=True)
class TrainedTagger:
    tagger: tagging.Tagger
    sentences: int
    scores: pd.DataFrame | None
    """Precision, recall and F1 on the test file, if there is one."""


def train_tagger(
    train: FilePath,
    out: FilePath,
    warehouse: Warehouse | None = None,
    *,
    development: FilePath | None = None,
    test: FilePath | None = None,
    types: Mapping[str, str] | None = None,
    min_people: int = 5,
    epochs: int | None = None,
    seed: int = 1,
) -> TrainedTagger:
    """Train an entity tagger on IOB files, and save it as the file `out`.

    With a `warehouse`, word vectors are first learned from its notes. `types` names the entity
    types to keep, each with the name that it gets.
    """
    tagging.require_torch()
    if Path(out).is_dir():
        raise InputError(f"{out} is a folder. Name the tagger's file, such as events.tagger.")
    output_folder(Path(out).parent)

    files = [tagging.read_iob(Path(path)) if path else [] for path in (train, development, test)]
    known = list(tagging.entity_types(files[0]))
    for name in sorted(set(types or ()) - set(known)):
        raise InputError(f"{train} has no entity of the type {name!r}. {suggest(name, known)}")
    sentences, choosing, testing = (tagging.retype(f, types) if types else f for f in files)
    embeddings = None
    if warehouse:
        with open_cdm(warehouse) as cdm:
            notes = _every_note(cdm, with_digest=False)
            owned = zip(notes["person_id"].tolist(), _tokens(cdm, notes), strict=True)
            embeddings = tagging.learn_embeddings(owned, min_people)
    tagger = tagging.Tagger.train(sentences, embeddings, choosing, epochs, seed)
    tagger.save(Path(out))
    scores = tagger.evaluate(testing).to_pandas() if testing else None
    return TrainedTagger(tagger, len(sentences), scores)


def _tokens(cdm: Cdm, notes: pd.DataFrame) -> Iterator[list[str]]:
    for texts in map(as_strings, read_texts(cdm, notes, "Reading the notes")):
        for first, end in batch_bounds(texts):
            tokens = scan(texts[first:end])
            written = np.array(tokens.forms.to_pylist(), object)[tokens.form]
            yield from map(list, np.split(written, tokens.note.searchsorted(range(1, end - first))))
