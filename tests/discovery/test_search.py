"""The search, against a plain enumeration."""

import itertools
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omopfeat.discovery import corpus as corpus_module
from omopfeat.discovery import search
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.notation import Notation
from omopfeat.discovery.search import search_ngrams, search_numerics
from omopfeat.errors import InputError
from omopfeat.study.discovery import Discovery
from omopfeat.text import batches
from omopfeat.text.concepts import ConceptIndex
from tests.conftest import require
from tests.discovery.texts import babble, corpus_of, scan, symbols

TAGS = {
    **dict.fromkeys(["walk", "walks", "walked"], "⟨stem:walk⟩"),
    **dict.fromkeys(["1", "2", "35"], "⟨number⟩"),
}
SENTENCES = st.lists(st.sampled_from([*TAGS, "far", "home"]), min_size=1, max_size=6)
PEOPLE = st.lists(st.lists(SENTENCES, max_size=3), min_size=2, max_size=10)


def written(people):
    return ["\n\n".join(map(" ".join, sentences)) for sentences in people]


def enumerate_ngrams(people, longest, tags=0):
    found = defaultdict(set)
    for person, sentences in enumerate(people):
        for words in sentences:
            for start, size in itertools.product(range(len(words)), range(1, longest + 1)):
                choices = [{word, TAGS.get(word, word)} for word in words[start : start + size]]
                for pattern in itertools.product(*choices):
                    if sum("⟨" in each for each in pattern) <= tags:
                        found[" ".join(pattern)].add(person)
    return {pattern: frozenset(own) for pattern, own in found.items() if len(own) >= 2}


def searched(corpus, **settings):
    ngrams = search_ngrams(corpus, Discovery(min_people=2, **settings))
    keys = map(Notation(corpus.vocabulary).key, ngrams.sequences(np.arange(len(ngrams))))
    found = dict(zip(keys, (frozenset(ngrams.X[at].indices) for at in ngrams.profile), strict=True))
    return found, {list(found)[at] for at in ngrams.longest()}


@given(PEOPLE)
def test_every_ngram_is_found_and_only_the_longest_of_the_same_people_is_kept(people):
    expected = enumerate_ngrams(people, 4)
    found, kept = searched(corpus_of(written(people)), max_length=4)
    assert found == expected
    assert kept == {
        pattern
        for pattern, own in expected.items()
        if not any(o == own and p.count(" ") > pattern.count(" ") for p, o in expected.items())
    }


@given(PEOPLE)
def test_pruning_the_combinations_of_tags_loses_no_set_of_people(people):
    expected = enumerate_ngrams(people, 4, tags=2)
    names = ("number", "stem")
    found, _ = searched(corpus_of(written(people), names), max_length=4, annotations=names)

    def shapes(patterns):
        return {(pattern.count(" "), own) for pattern, own in patterns.items()}

    assert found.items() <= expected.items()
    assert shapes(found) == shapes(expected)


@given(PEOPLE)
def test_finding_a_pattern_gives_the_people_that_the_search_gave(people):
    expected = enumerate_ngrams(people, 3, tags=3)
    corpus = corpus_of(written(people), ["stem"])
    X = corpus.presence(list(map(Notation(corpus.vocabulary).read, expected)))
    assert [frozenset(row.indices) for row in X] == list(expected.values())


def test_neither_batches_nor_the_order_of_notes_change_the_result(monkeypatch):
    texts, owners = babble(60, 1), np.arange(60) % 20
    expected = searched(Corpus.of(texts, owners, 20))
    monkeypatch.setattr(batches, "BATCH_BYTES", 300)
    monkeypatch.setattr(corpus_module, "AT_ONCE", 50)
    assert searched(Corpus.of(texts[::-1], owners[::-1], 20)) == expected


def test_selecting_people_is_the_same_as_never_reading_the_others():
    texts, chosen = babble(30, 2), np.arange(30) % 3 > 0
    alone = corpus_of(list(itertools.compress(texts, chosen)))
    assert searched(corpus_of(texts).select(chosen)) == searched(alone)


def test_support_counts_people_and_not_notes():
    corpus = Corpus.of(["rare thing"] * 9 + ["usual", "usual"], [0] * 9 + [0, 1], 2)
    assert set(searched(corpus)[0]) == {"usual"}


@pytest.mark.parametrize("texts", [["", None, " "], ["a", "b", "c"]])
def test_notes_with_nothing_in_common_give_an_empty_table(texts):
    assert scan(texts, [True, False, False], permutations=39, annotations=("stem",)).empty


def test_too_many_combinations_are_refused(monkeypatch):
    monkeypatch.setattr(search, "_SMALL_SEARCH", 0)
    monkeypatch.setattr(search, "MOST_PER_TOKEN", 1)
    with pytest.raises(InputError, match="lower max_tags"):
        scan(["1 2 1 2 1 2 1 2"] * 2, [True, False], annotations=("number",))


def numerics(texts, **settings):
    corpus = corpus_of(texts)
    found = search_numerics(corpus, Discovery(min_people=2, **settings))
    keys = map(Notation(corpus.vocabulary).key, found.sequences)
    rows = (dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in found.values)
    return dict(zip(keys, rows, strict=True))


def test_a_numeric_pattern_takes_its_longest_flanks_and_each_persons_value():
    texts = [f"It contains {n} metastatic nodes" for n in (0, 3)] + ["Has 7.5 metastatic nodes"]
    assert numerics(texts) == {
        "it contains ⟨number⟩ metastatic nodes": {0: 0, 1: 3},
        "⟨number⟩ metastatic nodes": {0: 0, 1: 3, 2: 7.5},
    }


def test_a_numeric_pattern_that_someone_has_twice_is_dropped():
    texts = ["Pulse 60\n\nPulse 70", "Pulse 80", "Pulse 90"]
    assert numerics(texts) == {}
    assert numerics(texts, repeated_numbers="drop_person") == {"pulse ⟨number⟩": {1: 80, 2: 90}}


def test_two_numbers_of_the_same_people_are_both_kept_unless_one_is_constant():
    found = numerics([f"Age {age}\n\nWeight {kg}\n\nRoom 4" for age, kg in ((50, 70), (60, 80))])
    assert found == {"age ⟨number⟩": {0: 50, 1: 60}, "weight ⟨number⟩": {0: 70, 1: 80}}


def test_numbers_are_read_whole_or_not_at_all():
    values = ["12,000", "-5", ".5", "1,234,567.5", "-.5", "7,5", "9" * 400, "x"]
    found = numerics([f"Count {value}" for value in values])
    assert found == {"count ⟨number⟩": {0: 12_000, 1: -5, 2: 0.5, 3: 1_234_567.5, 4: -0.5}}
    swedish = corpus_of(["Dos 1,500"], language="sv").vocabulary
    assert np.isnan(swedish.values[swedish.ids["1,500"]])


NAMES = pa.table({"concept_id": [7, 7, 8], "name": ["Head of pancreas", "Caput", "Jaundice"]})


def test_a_concept_becomes_one_token_whatever_its_name():
    texts = ["Mass in head of pancreas", "Mass in caput"]
    corpus = corpus_of(texts, ["concept"], concepts=ConceptIndex.build([NAMES]))
    assert searched(corpus)[1] == {"mass in ⟨concept:7⟩"}
    assert texts[0][corpus.start[3] : corpus.end[3]] == "head of pancreas"


def test_a_hidden_concept_is_in_no_pattern_and_joins_no_neighbours():
    index = ConceptIndex.build([NAMES])
    corpus = corpus_of(["Has jaundice today"] * 2, concepts=index, hidden=frozenset({8}))
    assert set(searched(corpus)[0]) == {"has", "today"}


def test_lemmas_join_forms_that_stems_do_not():
    found = scan(["He was ill", "He is ill"], [True, False], annotations=("stem", "lemma"))
    assert "He ⟨lemma:be⟩ ill" in found.index


def test_parts_of_speech_and_chunks():
    from importlib.util import find_spec

    require(find_spec("en_core_web_sm"), "spaCy's English model")
    texts = ["We saw a large mass today.", "We saw a small mass today."]
    assert "We saw a ⟨pos:ADJ⟩ mass today ." in scan(texts, [1, 2], annotations=("pos",)).index
    chunked = symbols(corpus_of(["We examined the right tonsil and a red throat."], ["chunk"]))
    assert chunked[2:5] == ["⟨chunk:the right tonsil⟩", "and", "⟨chunk:a red throat⟩"]


@pytest.mark.parametrize("word_bits", [0, 1, 20])
@given(people=PEOPLE)
def test_sequences_are_found_however_few_bits_the_index_has_for_a_word(people, word_bits):
    expected, corpus = enumerate_ngrams(people, 3), corpus_of(written(people))
    vars(corpus)["_bits"] = word_bits, len(corpus).bit_length()
    notation = Notation(corpus.vocabulary)
    found = corpus.presence([notation.from_key(key) for key in expected])
    assert [frozenset(row.indices) for row in found] == list(expected.values())
