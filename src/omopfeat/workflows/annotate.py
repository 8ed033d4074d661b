"""`notes annotate`: the notes' mentions of concepts, stored in NOTE_NLP's shape."""

import datetime
import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from omopfeat.cdm.notes import every_note, given_notes
from omopfeat.cdm.reader import open_cdm
from omopfeat.features.notes.reading import note_batches
from omopfeat.features.notes.recorded import TERM_COLUMNS, term_columns
from omopfeat.features.notes.vocabulary import concept_index
from omopfeat.progress import step
from omopfeat.results.notes import STATE, annotated, replace_mentions
from omopfeat.results.store import writing
from omopfeat.study.notes import CLINICAL_DOMAINS
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import load_language
from omopfeat.text.mentions import find_mentions
from omopfeat.warehouse import Warehouse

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
        notes = every_note(cdm, with_digest=True)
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
