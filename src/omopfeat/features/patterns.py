"""Patterns in notes as a source of features.

The columns are the phrases and cutoffs that enough training people have, chosen without labels.
`models.preparation` then tests and clusters them on each fold's own rows, so that no out-of-fold
score comes from patterns that its own label helped to choose.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.reader import Cdm
from omopfeat.discovery.annotation import NUMBER, Annotator
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.cutoffs import cutoffs, presence
from omopfeat.discovery.notation import Notation, literal
from omopfeat.discovery.search import search_ngrams, search_numerics
from omopfeat.features.matrix import COLUMN_TYPES, FeatureMatrix, no_features
from omopfeat.features.notes.plan import NotePlan, require_extras
from omopfeat.features.notes.reading import notes_in_windows, read_texts
from omopfeat.features.notes.tally import ones
from omopfeat.features.plan import Plan
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.notes import NOTE_DOMAIN, PATTERN_KIND

_PREFIX = f"{PATTERN_KIND}:"


def annotator_for(plan: NotePlan, names: tuple[str, ...]) -> Annotator:
    """Annotates in the study's language, and leaves out the concepts that define its label."""
    index = plan.index if plan.hidden or "concept" in names else None
    return Annotator(names, plan.language, index, plan.study.notes.spacy_model, plan.hidden)


def fetch_texts(cdm: Cdm, notes: pd.DataFrame) -> pa.ChunkedArray:
    """The text of each of some distinct listed notes."""
    batches = read_texts(cdm, notes, "Fetching the notes")
    texts = [pa.array(batch, pa.large_string()) for batch in batches]
    return pa.chunked_array(texts, pa.large_string())


def pattern_features(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan
) -> dict[str, FeatureMatrix]:
    """For each window, 1 where one of the entry's notes has the pattern."""
    plan = counting.notes
    if not plan.study.reads_notes or PATTERN_KIND not in study.notes.kinds:
        return {}
    wanted = [key for _, key in counting.wanted or () if key.startswith(_PREFIX)]
    if counting.wanted is not None and not wanted:
        return {}
    require_extras(study, [PATTERN_KIND])
    listed = notes_in_windows(cdm, rows, counting.windows.values(), study.notes.types)
    notes = listed.drop_duplicates("note_id", ignore_index=True)
    if notes.empty:
        return dict.fromkeys(counting.windows, no_features(rows))

    # A local id means another concept at another site, so those names stay words.
    annotator = annotator_for(plan, study.discovery.annotations)
    annotator = replace(annotator, highest_concept=FIRST_LOCAL_CONCEPT - 1)
    names = dict(zip(wanted, wanted, strict=True)) or _candidates(plan, annotator, notes)
    columns = pd.DataFrame({"domain": NOTE_DOMAIN, "key": [*names], "name": [*names.values()]})
    columns = (
        columns.reindex(columns=[*COLUMN_TYPES]).astype(COLUMN_TYPES).assign(kind=PATTERN_KIND)
    )
    found = _in_notes(cdm, annotator, notes, [key.removeprefix(_PREFIX) for key in names])
    position, matrices = pd.factorize(listed["note_id"])[0], {}
    for name, window in counting.windows.items():
        inside = listed["day"].between(*window).to_numpy()
        X = ones(listed["entry"][inside], position[inside], (len(rows), len(notes))) @ found
        X.sort_indices()
        X.data.fill(1)
        matrices[name] = FeatureMatrix(X, rows, columns).select(X.getnnz(axis=0))
    return matrices


def _candidates(plan: NotePlan, annotator: Annotator, notes: pd.DataFrame) -> dict[str, str]:
    """Keys and names: one longest n-gram for each set of training people, and the cutoffs."""
    study, people = plan.study, plan.learned.people
    notes = notes[notes["person_id"].isin(people)].reset_index(drop=True)
    if notes.empty:
        return {}
    owners = np.searchsorted(people, notes["person_id"])
    corpus = Corpus.of(fetch_texts(plan.cdm, notes), owners, len(people), annotator)
    common = math.floor(study.features.min_prevalence * len(people))
    least = max(study.discovery.min_people, study.min_cell_count, common)
    settings = study.discovery.model_copy(update={"min_people": least})
    with step("Searching for patterns"):
        ngrams, numerics = search_ngrams(corpus, settings), search_numerics(corpus, settings)
    notation = Notation(corpus.vocabulary)
    names = {
        _PREFIX + notation.key(each): f"{notation.write(literal(each))} (phrase in notes)"
        for each in ngrams.sequences(ngrams.representatives())
    }
    for each, cutoff in cutoffs(numerics, least):
        key, name = notation.key(each), f"{notation.write(literal(each))} (number in notes)"
        names[_PREFIX + key.replace(NUMBER, cutoff)] = name.replace(NUMBER, cutoff)
    return dict(sorted(names.items()))


def _in_notes(
    cdm: Cdm, annotator: Annotator, notes: pd.DataFrame, keys: list[str]
) -> sparse.csr_matrix:
    """Notes by patterns, a batch at a time. Training and scoring both come this way."""
    parts = []
    for texts in read_texts(cdm, notes, "Finding patterns in notes"):
        corpus = Corpus.of(texts, np.arange(len(texts)), len(texts), annotator)
        parts.append(presence(corpus, keys).T)
    return sparse.vstack(parts, format="csr", dtype=np.float32)
