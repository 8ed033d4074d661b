"""Any input gives right offsets or a clear error, and a long one is no more than its share of work.

The long inputs would each take minutes or gigabytes if the work grew with their square.
"""

import importlib.util
import random
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from omopfeat.discovery.cutoffs import presence
from omopfeat.discovery.notation import Notation
from omopfeat.errors import InputError
from omopfeat.text import terms
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.language import Language, load_language
from omopfeat.text.mentions import find_mentions
from omopfeat.text.tagger.embeddings import word_of
from omopfeat.text.tagger.iob import read_iob
from omopfeat.text.tokens import tokenize
from tests.conftest import require
from tests.discovery.texts import corpus_of, scan

PIECES = [*" \t\n\r.,:;-'\"|()?\\#1a\0", "\n\n", "no ", "fever ", "PLAN:", "COMMA", "<number>"]
PIECES += [*"\u0301\u200d\u00ad\ufdfa\u0130\u00b4\u2028⟨⟩热😀", "⟨stem:", "\tO\n", "\tB-x\n"]
ACCENTS = "a" + "\u0301\u0316" * 200_000


def texts(count, seed):
    chance = random.Random(seed)

    def piece():
        if chance.random() < 0.9:
            return chance.choice(PIECES)
        return chr(chance.choice([chance.randrange(0xD800), chance.randrange(0xE000, 0x110000)]))

    return ["".join(piece() for _ in range(chance.randrange(14))) for _ in range(count)]


@pytest.fixture(scope="module")
def index():
    return ConceptIndex.build([pa.table({"concept_id": [1], "name": ["Fever"]})])


def test_tokens_and_mentions_keep_their_offsets(index):
    given = texts(3000, 1)
    for row in tokenize(given).to_table().to_pylist():
        assert given[row["note"]][row["start"] : row["end"]] == row["text"] and row["word"]
    found = find_mentions(given, index).to_pylist()
    assert len(found) > 100
    for row in found:
        assert re.fullmatch(r"\W?fever", given[row["note"]][row["start"] : row["end"]])
    assert len(terms.lemma_phrases(given)) == len(given)


def test_any_names_can_be_indexed():
    names = [*texts(2000, 2), "Fever"]
    index = ConceptIndex.build([pa.table({"concept_id": range(1, 2002), "name": names})])
    assert len(find_mentions(["fever"], index)) == 1


def test_any_phrase_that_is_listed_reads_back():
    given = texts(150, 3) * 2
    table, corpus = scan(given, np.arange(300) % 150 < 70), corpus_of(given)
    table = table[table["kind"] != "numeric"]
    found = corpus.presence(list(map(Notation(corpus.vocabulary).read, table.index)))
    assert len(table) > 100
    assert dict(zip(table.index, found.getnnz(axis=1), strict=True)) == table["people"].to_dict()


def test_exported_expressions_count_the_same_people_in_any_layout():
    words = [*"-(),.:/2", "pain", "Pain", "chest", "of", "No", "mg", "10", "7.5", "he's", "x3"]
    words += ["T2N1", "Dr.", "p.o.", "PLAN:", "1."]
    gaps, chance = [" "] * 14 + ["", "\n", "\r\n", "\n\n", "  "], random.Random(1)
    given = [
        "".join(chance.choice(words) + chance.choice(gaps) for _ in range(40)) for _ in range(40)
    ]
    table = scan(given, np.arange(40) < 20).query("kind != 'numeric'").dropna(subset="regex")
    assert len(table) > 200
    for pattern, regex, people in table[["regex", "people"]].itertuples():
        assert sum(bool(re.search(regex, text)) for text in given) == people, pattern


def test_any_pattern_is_read_or_refused():
    corpus, read = corpus_of(["no fever, a (1)"]), 0
    for text in [*texts(40, 4), "a, " * 3000]:
        with suppress(InputError):
            read += corpus.presence([Notation(corpus.vocabulary).read(text)]).shape[0]
    assert 25 < read < 41
    assert presence(corpus, ["( ⟨number<e⟩", "( ⟨number<2⟩"]).getnnz(axis=1).tolist() == [0, 1]


def test_any_iob_file_is_read_or_refused(tmp_path):
    read = 0
    for text in texts(300, 5):
        (tmp_path / "a.iob").write_text(f"a\tO\nb{text}\tI-x\n", "utf-8", newline="")
        with suppress(InputError):
            for tokens, entities in read_iob(tmp_path / "a.iob"):
                assert all(0 <= start < end <= len(tokens) for start, end, _ in entities)
            read += 1
    assert 50 < read < 300


def test_any_word_lists_are_read_or_refused():
    read = 0
    for text in [*texts(4, 6), "\ud800"]:
        with suppress(InputError):
            rules = {"titles": text, "triggers": {"negated": {"before": f"no, {text}"}}}
            read += len(tokenize([text, "no"], Language(rules))) > 0
    assert 0 < read < 5


@pytest.mark.parametrize("run", ["a", ".", "1,", "-\n", "no ", "PLAN:", "\u200d "])
def test_a_long_run_hides_nothing_after_it(index, run):
    text = run * 20_000 + "\n\nDenies fever."
    [found] = find_mentions([text], index).to_pylist()
    assert (text[found["start"] :], found["level"]) == ("fever.", "negated")


def test_a_word_with_a_great_many_accents_is_one_token():
    assert tokenize([ACCENTS]).end.tolist() == [len(ACCENTS)]
    assert len(word_of(ACCENTS)) <= 200


def test_a_joiner_is_a_token_only_within_a_word():
    words = tokenize(["👩\u200d💻 fe\u00adver \u00ad"]).to_table()["word"]
    assert words.to_pylist() == ["👩", "💻", "fever"]


def test_half_a_character_is_refused():
    with pytest.raises(InputError, match="lone surrogate"):
        tokenize(["\udce9"])


def test_a_run_of_marks_does_not_hold_up_spacy():
    require(importlib.util.find_spec("en_core_web_sm"), "spaCy and its model en_core_web_sm")
    assert len(terms.lemma_pos(["She " + "(" * 100_000 + " walks"])) == 2


DIGITS = "0|1|2|3|4|5|6|7|8|9 "


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (f"titles = '{DIGITS * 5}{'x' * 1500}'", "200 characters"),
        (f"titles = '{ACCENTS}'", "2,000 characters"),
        (f"titles = 'a'\nstop_words = '{DIGITS * 5}'", "over 100,000 phrases"),
        (f"{'x' * 100_000} = 'a'", "not a known list"),
        (f"titles = {'1' * 5000}", "digits"),
        (f"{'a.' * 100_000}a = 1", "deep|nest"),
    ],
    ids=range(6),
)
def test_a_language_that_would_swell_is_refused_in_a_few_words(tmp_path, content, problem):
    (tmp_path / "a.toml").write_text(content, "utf-8")
    with pytest.raises(InputError, match=problem) as refused:
        load_language(tmp_path / "a.toml")
    assert len(str(refused.value)) < 500
