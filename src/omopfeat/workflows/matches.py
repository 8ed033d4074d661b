"""`matches`: where a pattern occurs in the notes of a study's people."""

import os

import numpy as np
import pandas as pd

from omopfeat.cdm.reader import open_cdm
from omopfeat.discovery.annotation import needs_spacy
from omopfeat.discovery.notation import Notation, annotations_in, parse
from omopfeat.errors import InputError
from omopfeat.study import Study
from omopfeat.text.terms import spacy_model
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.discovery_people import read_compared
from omopfeat.workflows.output import output_folder, write_csv

MOST_CONTEXT = 2000


def matches(
    study: Study,
    pattern: str,
    warehouse: Warehouse,
    out: str | os.PathLike[str] | None = None,
    *,
    context: int = 60,
) -> pd.DataFrame:
    """One row for each match of a pattern, written as in `patterns.csv`. This is patient text.

    The columns are `person_id`, `outcome`, `note_id`, `day`, `start` and `end` (characters, as in a
    slice), and `before`, `match` and `after`, with up to `context` characters on each side. With
    `out`, also write `matches.csv` to that folder.
    """
    if not 0 <= context <= MOST_CONTEXT:
        raise InputError(f"--context is {context}, and must be from 0 to {MOST_CONTEXT:,}.")
    names = tuple(dict.fromkeys((*study.discovery.annotations, *annotations_in(pattern))))
    parse(pattern)
    if needs_spacy(names):
        spacy_model(study.notes.spacy_model)
    folder = output_folder(out)
    with open_cdm(warehouse) as cdm:
        compared = read_compared(cdm, study, notes=True)
        annotator = compared.annotator(names)
    corpus = compared.corpus(annotator)
    sequences = Notation(corpus.vocabulary).read(pattern)
    which, first = corpus.find(sequences)
    last = first + np.array(list(map(len, sequences)), np.intp)[which] - 1
    # Of the ways to match at one place, the longest stands for all.
    order = np.lexsort((-last, first))
    order = order[np.unique(first[order], return_index=True)[1]]
    first, last = first[order], last[order]

    note, start, end = corpus.note[first], corpus.start[first], corpus.end[last]
    texts = {at: compared.texts[at].as_py() for at in np.unique(note).tolist()}
    parts = [
        (
            texts[at][max(low - context, 0) : low],
            texts[at][low:high],
            texts[at][high : high + context],
        )
        for at, low, high in zip(note.tolist(), start.tolist(), end.tolist(), strict=True)
    ]
    table = compared.notes.iloc[note][["person_id", "note_id", "day"]].reset_index(drop=True)
    table.insert(1, "outcome", compared.rows["outcome"].to_numpy()[corpus.person[first]])
    table = table.assign(start=start, end=end).join(
        pd.DataFrame(parts, columns=["before", "match", "after"], dtype="str")
    )
    if folder:
        write_csv(table, folder / "matches.csv")
    return table
