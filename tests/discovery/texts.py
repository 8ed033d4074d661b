"""Small corpora, and plain ways to look at what is found in them."""

import numpy as np

from omopfeat.discovery.annotation import Annotator
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.patwas import scan_notes
from omopfeat.discovery.statistics import Target
from omopfeat.study.discovery import Discovery


def corpus_of(texts, annotations=(), **annotator):
    """One person for each text."""
    people = len(texts)
    return Corpus.of(texts, np.arange(people), people, Annotator(tuple(annotations), **annotator))


def scan(texts, outcome, **settings):
    """The table of patterns, indexed by pattern. There are no permutations unless asked for."""
    settings = Discovery(**{"permutations": 0, "min_people": 2, "top": 100_000} | settings)
    corpus = corpus_of(texts, settings.annotations)
    return scan_notes(corpus, Target(outcome), settings).table.set_index("pattern")


def symbols(corpus):
    """The corpus's words, with None between sentences."""
    names = [*corpus.vocabulary.symbols, None]
    return [names[at] for at in corpus.layers["word"][1:-1]]


def babble(people, seed, sentences=4):
    """Notes of noise, in which many phrases begin and end alike."""
    random = np.random.default_rng(seed)
    slots = [["mass", "node"], ["in", "near", "on"], [*"abcdef"], ["lobe", "wall"]]
    return [
        "\n\n".join(" ".join(random.choice(slot) for slot in slots) for _ in range(sentences))
        for _ in range(people)
    ]
