"""Word vectors from a site's own notes, and the only words that a tagger ever holds.

Words that keep the same company get similar vectors. They come from factorising the positive
pointwise mutual information of neighbours, the matrix that word2vec's skip-gram approximates.
Counting needs one pass over the notes, and gives the same vectors every time.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.text.scanning import LONGEST_NORMALISED

MAX_WORDS, MAX_SIZE = 100_000, 300
_CONTEXTS = 10_000  # the commonest words; rarer neighbours add more memory than meaning
_WINDOW = 2
_CHUNK = 1_000_000  # tokens
_DIGIT = re.compile(r"\d")


def word_of(token: str) -> str:
    """The form in which a token is looked up. No number survives it."""
    return _DIGIT.sub("0", unicodedata.normalize("NFKC", token[:LONGEST_NORMALISED]).casefold())


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A vector for each word that at least `min_people` people's notes have."""

    words: tuple[str, ...]
    vectors: NDArray[np.float32]
    min_people: int


def learn_embeddings(
    notes: Iterable[tuple[Hashable, Sequence[str]]], min_people: int, size: int = 64
) -> Embeddings:
    """Learn from each note's person and tokens. `notes` is read once, and in any order."""
    if min_people < 1 or not 1 <= size <= MAX_SIZE:
        raise InputError(f"Use a min_people of 1 or more, and vectors of size 1 to {MAX_SIZE}.")
    # Which words to keep is known only at the end, so their numbers wait on disk until then.
    with step("Learning word vectors"), TemporaryFile() as spool:
        words, times = _spool(notes, min_people, spool)
        kept = sorted(words, key=lambda number: (-times[number], words[number]))[:MAX_WORDS]
        if not kept:
            raise InputError(
                f"No word is in the notes of {min_people:,} people or more, so there are no word "
                "vectors to learn. Give more people's notes, or train without them."
            )
        rank = np.full(len(times) + 1, -1, dtype=np.int32)
        rank[kept] = np.arange(len(kept))
        vectors = _factorise(_neighbours(spool, rank, len(kept)), size)
    return Embeddings(tuple(words[number] for number in kept), vectors, min_people)


def _spool(
    notes: Iterable[tuple[Hashable, Sequence[str]]], min_people: int, spool: IO[bytes]
) -> tuple[dict[int, str], list[int]]:
    """Write the notes as word numbers. Return the words common enough, and all words' counts."""
    numbers: dict[str, int] = {}
    of_token: dict[str, int] = {}
    people: list[set[Hashable]] = []
    times: list[int] = []
    for person, tokens in notes:
        if isinstance(tokens, str):
            raise InputError("A note was given as text. Give the list of its tokens.")
        for token, repeats in Counter(tokens).items():
            if token not in of_token:
                of_token[token] = numbers.setdefault(word_of(token), len(numbers))
                if len(numbers) > len(times):
                    people.append(set())
                    times.append(0)
            number = of_token[token]
            times[number] += repeats
            if len(people[number]) < min_people:
                people[number].add(person)
        gap = [-1] * _WINDOW  # so that no word is a neighbour of another note's
        spool.write(np.array([*map(of_token.__getitem__, tokens), *gap], np.int32).tobytes())
    return {n: word for word, n in numbers.items() if len(people[n]) >= min_people}, times


def _neighbours(spool: IO[bytes], rank: NDArray[np.int32], words: int) -> sparse.csr_matrix:
    """How often each word has each common word before it, and then after it."""
    contexts = min(words, _CONTEXTS)
    counts = sparse.csr_matrix((words, 2 * contexts))
    text = np.full(_WINDOW, -1)
    spool.seek(0)
    while chunk := spool.read(4 * _CHUNK):
        text = np.append(text[-_WINDOW:], rank[np.frombuffer(chunk, np.int32)])
        for distance in range(1, _WINDOW + 1):
            earlier, later = text[_WINDOW - distance : -distance], text[_WINDOW:]
            for side, (word, other) in enumerate([(later, earlier), (earlier, later)]):
                seen = (word >= 0) & (other >= 0) & (other < contexts)
                cells = (word[seen], other[seen] + side * contexts)
                weights = np.full(seen.sum(), 1 / distance)
                counts += sparse.csr_matrix((weights, cells), shape=counts.shape)
    return counts


def _factorise(counts: sparse.csr_matrix, size: int) -> NDArray[np.float32]:
    # scikit-learn is slow to load, and counting features in notes never needs it.
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    vectors = np.zeros((counts.shape[0], size), dtype=np.float32)
    if not counts.nnz:
        return vectors
    cells = counts.tocoo()
    totals = np.bincount(cells.row, cells.data)
    expected = np.bincount(cells.col, cells.data) ** 0.75  # word2vec's damping of rare neighbours
    ratio = cells.data / totals[cells.row] / (expected / expected.sum())[cells.col]
    cells.data = np.log(ratio).clip(0)
    left, strength, _ = randomized_svd(cells.tocsr(), min(size, *cells.shape), random_state=0)
    vectors[:, : left.shape[1]] = normalize(left * np.sqrt(strength))
    return vectors
