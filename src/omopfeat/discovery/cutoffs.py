"""Numeric patterns as yes-or-no features, such as "smoked ⟨number≥20⟩ pack years".

The number itself would make a poor column, as someone without the phrase would look like a zero.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from omopfeat.discovery.annotation import NUMBER
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.notation import Notation, Symbols
from omopfeat.discovery.search import Numerics

_CUTOFF = re.compile(r"⟨number([<≥])(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)⟩")


def cutoffs(numerics: Numerics, least: int) -> Iterator[tuple[Symbols, str]]:
    """Each pattern with what stands for its number: a side of a quartile that `least` people have.

    Quartiles are rounded to two digits, since an exact one can be somebody's record number.
    """
    for row, sequence in enumerate(numerics.sequences):
        values = numerics.values.data[slice(*numerics.values.indptr[row : row + 2])]
        for cut in sorted({float(f"{each:.2g}") for each in np.percentile(values, [25, 50, 75])}):
            below = int((values < cut).sum())
            if min(below, len(values) - below) >= least:
                yield from ((sequence, f"⟨number{side}{cut:g}⟩") for side in "<≥")


def presence(corpus: Corpus, keys: Sequence[str]) -> sparse.csr_matrix:
    """Keys by people: who has each n-gram, with its number on the right side of any cutoff."""
    notation, sequences, rows = Notation(corpus.vocabulary), [], []
    offset, cut, below = np.zeros(len(keys), int), np.full(len(keys), np.nan), np.zeros(len(keys))
    for row, key in enumerate(keys):
        bound = _CUTOFF.search(key)
        for sequence in notation.from_key(_CUTOFF.sub(NUMBER, key)):
            sequences.append(sequence)
            rows.append(row)
            if bound:
                offset[row] = sequence.index(corpus.vocabulary.ids[NUMBER])
                cut[row], below[row] = float(bound[2]), bound[1] == "<"
    which, at = corpus.find(sequences)
    found = np.array(rows, np.intp)[which]
    value, limit = corpus.vocabulary.values[corpus.layers["word"][at + offset[found]]], cut[found]
    fits = np.isnan(limit) | np.where(below[found], value < limit, value >= limit)
    places = found[fits], corpus.person[at[fits]]
    return sparse.csr_matrix((fits[fits], places), (len(keys), corpus.people))
