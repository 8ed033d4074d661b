"""`notes train-tagger`: an entity tagger from IOB files and, if asked, word vectors from notes."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from omopfeat.cdm.notes import every_note
from omopfeat.cdm.reader import Cdm, open_cdm
from omopfeat.errors import InputError
from omopfeat.features.notes.reading import read_texts
from omopfeat.study.section import suggest
from omopfeat.text import tagger as tagging
from omopfeat.text.batches import batch_bounds
from omopfeat.text.scanning import as_strings, scan
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.output import output_folder

FilePath = str | os.PathLike[str]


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
            notes = every_note(cdm, with_digest=False)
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
