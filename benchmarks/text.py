"""Time concept recognition with context against spaCy's PhraseMatcher without context.

    python -m benchmarks.text MTSAMPLES.csv.xz  # needs spaCy, but no model

Both sides get the same notes, of about 3 KB, and the same 120,000 terms, on one core. The terms
are phrases of one to four words from other notes, so they match more often than a vocabulary's.
spaCy runs its tokeniser alone, with a warm cache. Building either matcher is not timed.
"""

import argparse
import random
import re

import pandas as pd
import pyarrow as pa
from joblib import cpu_count

from benchmarks.measure import timed
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import load_language
from omopfeat.text.mentions import find_mentions

NOTES, TERMS, TRIES = 500, 120_000, 3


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
    return timed(work, TRIES)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notes", help="a CSV file with a column named transcription")
    options = parser.parse_args()
    against_spacy(read_notes(options.notes))
