"""Time concept recognition with context against spaCy's PhraseMatcher without context.

    python benchmarks/text.py MTSAMPLES.csv.xz             # needs spaCy, but no model
    python benchmarks/text.py MTSAMPLES.csv.xz --athena    # build an index of 8 million names

Both sides get the same notes, of about 3 KB, and the same 120,000 terms, on one core. The terms
are phrases of one to four words from other notes, so they match more often than a vocabulary's.
spaCy runs its tokeniser alone, with a warm cache. Building either matcher is not timed.
"""

import argparse
import random
import re
import resource
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from joblib import cpu_count

from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import load_language
from omopfeat.text.mentions import find_mentions

NOTES, TERMS, NAMES, REPEATS = 500, 120_000, 8_000_000, 3


def read_notes(path):
    return pd.read_csv(path)["transcription"].dropna().tolist()


def phrases(notes):
    language = load_language("en")
    common = {*language.stop_words, *language.common_words}
    words = re.findall("[a-z]{3,}", " ".join(notes).lower())
    rng, terms = random.Random(0), set()
    while len(terms) < TERMS:
        start = rng.randrange(len(words))
        phrase = words[start : start + rng.randint(1, 4)]
        if not {phrase[0], phrase[-1]} & common:
            terms.add(" ".join(phrase))
    return sorted(terms)


def fastest(work):
    """The shortest of a few runs, in seconds, and the result."""
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def against_spacy(notes):
    import spacy
    from spacy.matcher import PhraseMatcher

    terms, notes = phrases(notes[NOTES:]), notes[:NOTES]
    index = ConceptIndex.build([pa.table({"concept_id": range(1, TERMS + 1), "name": terms})])
    tokenizer = spacy.blank("en").tokenizer
    matcher = PhraseMatcher(tokenizer.vocab, attr="LOWER")
    matcher.add("term", list(tokenizer.pipe(terms)))

    theirs, found = fastest(lambda: sum(len(matcher(doc)) for doc in tokenizer.pipe(notes)))
    ours, mentions = fastest(lambda: find_mentions(notes, index, workers=1))
    print(f"{NOTES} notes of {sum(map(len, notes)) / NOTES:,.0f} characters, {len(index):,} terms")
    print(f"PhraseMatcher {NOTES / theirs:8,.0f} notes/s  {found:,} matches, overlaps included")
    print(f"omopfeat      {NOTES / ours:8,.0f} notes/s  {len(mentions):,} longest matches")
    print(f"ratio         {theirs / ours:8.1f}  (target 2)")

    many = pa.array(notes * 10)
    one, _ = fastest(lambda: find_mentions(many, index, workers=1))
    every, _ = fastest(lambda: find_mentions(many, index))
    print(
        f"{cpu_count()} cores       {len(many) / every:8,.0f} notes/s  {one / every:.1f}x one core"
    )


def athena_sized(notes):
    """Made-up names: two to twelve of the notes' words, some 60 characters on average."""
    words = pa.array(sorted({w for note in notes for w in re.findall("[A-Za-z]{2,}", note)}))
    rng, size = np.random.default_rng(0), 100_000
    making = 0.0

    def batches():
        nonlocal making
        for first in range(1, NAMES, size):
            start = time.perf_counter()
            edges = np.concatenate(([0], np.cumsum(rng.integers(2, 13, size))))
            drawn = words.take(rng.integers(len(words), size=edges[-1]))
            names = pc.binary_join(pa.LargeListArray.from_arrays(edges, drawn), " ")
            making += time.perf_counter() - start
            yield pa.table({"concept_id": np.arange(first, first + size), "name": names})

    start = time.perf_counter()
    index = ConceptIndex.build(batches())
    print(f"{len(index):,} names indexed in {time.perf_counter() - start:.1f} s", end=" ")
    print(f"({making:.1f} s of it to make them up)")
    seconds, _ = fastest(lambda: find_mentions(notes[:NOTES], index, workers=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{NOTES / seconds:,.0f} notes/s on one core")
    print(f"peak memory {peak / (1e6 if sys.platform == 'darwin' else 1e3):,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notes", help="a CSV file with a column named transcription")
    parser.add_argument("--athena", action="store_true")
    options = parser.parse_args()
    (athena_sized if options.athena else against_spacy)(read_notes(options.notes))
