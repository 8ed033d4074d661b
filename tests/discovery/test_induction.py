"""Induced expressions, and patterns as text."""

import lzma
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omopfeat.discovery import induction
from omopfeat.discovery.induction import align, consolidate
from omopfeat.discovery.notation import MOST_PATHS, Notation, expand
from omopfeat.discovery.patwas import scan_notes
from omopfeat.discovery.statistics import Target
from omopfeat.errors import InputError
from omopfeat.study.discovery import Discovery
from tests.discovery.texts import corpus_of, scan

PAPER = [f"SCC of the {side}base of tongue" for side in ("right ", "left ", "")]


def induced(in_cases, in_controls=("Nothing",), others=()):
    """An earlier phrase is in more of the cases, and so comes first in a choice."""
    cases = [text for at, text in enumerate(in_cases) for _ in range(12 - at)] + list(others)
    controls = [text for text in in_controls for _ in range(60 // len(in_controls))]
    table = scan(cases + controls, np.arange(len(cases) + 60) < len(cases), min_people=5)
    return table[table["kind"] == "regex"]


@pytest.mark.parametrize(
    ("phrases", "expression"),
    [
        (PAPER, "SCC of the (right|left)? base of tongue"),
        (
            ["extensive bone metastasis", "extensive liver metastasis"],
            "extensive (bone|liver) metastasis",
        ),
        (
            [f"SCC of the right {s} -" for s in ("tonsil", "base of tongue", "glossal sulcus")],
            "SCC of the right (tonsil|base of tongue|glossal sulcus) -",
        ),
    ],
)
def test_the_papers_expressions_are_induced_from_their_phrases(phrases, expression):
    row = induced(phrases).loc[expression]
    assert (row["cases"], row["controls"]) == (sum(range(12, 12 - len(phrases), -1)), 0)
    assert all(re.fullmatch(row["regex"], phrase) for phrase in phrases)


def test_the_exported_expression_matches_as_notes_are_written():
    regex = re.compile(induced(PAPER).loc["SCC of the (right|left)? base of tongue", "regex"])
    assert regex.search("An scc of the\n  LEFT base of tongue.")
    for text in ("SCC of the upper base of tongue", "HNSCC of the base of tongue"):
        assert not regex.search(text)


def test_exported_expressions_cut_words_and_numbers_where_the_search_does():
    phrases = ["N1", "T2N1", "10N1", "the patient", "a patient's", "s", "a_b", "b", "well.", "ok."]
    phrases += ["BE -5", "BE 5", "BE .5", "at 1.5", "grade-3", "grade 4", "grade 2", "2-3", "(-5)"]
    phrases += ["LOSS: , 50 mL", "LOSS:,20 mL", "LOSS: 9 mL", "x, 50", "y, 20", "Well.,Then"]
    texts = [*phrases, "BE -.5", "5' tall"] * 2
    table = scan(texts, np.arange(len(texts)) < 9, annotations=["number"])
    assert {"N1", "grade ⟨number⟩", "BE ⟨number⟩", "."} <= set(table.index)
    for pattern, row in table.iterrows():
        assert sum(bool(re.search(row["regex"], t)) for t in texts) == row["people"], pattern
    assert re.search(table.loc[["BE ⟨number⟩"], "regex"].iloc[0], "BE -5")[1] == "-5"


def test_exported_expressions_stop_where_sentences_end():
    long = "This line is long enough to have been wrapped at chest"
    texts = ["chest pain", "chest pain", f"{long}\npain", "chest\npain", f"{long}\nPain"]
    texts += ["chest\r\n\r\npain", "of\r\nArm", "of arm", "of\n\narm"]
    texts += ["leg, x", "leg, y", "leg,PLAN: z", "leg,1. z"]
    texts += ["Dr. Who", "Dr. Who", "Mr. Who", "Well. Who"]
    table = scan(texts, np.arange(len(texts)) < 9)
    assert table.loc[["chest pain", "of arm", "leg ,", ". Who"], "people"].tolist() == [3, 2, 2, 3]
    # Only the word before it tells whether this full stop ends a sentence.
    assert table.index[table["regex"].isna()].tolist() == [". Who"]
    for pattern, row in table.dropna(subset="regex").iterrows():
        assert sum(bool(re.search(row["regex"], t)) for t in texts) == row["people"], pattern


def test_words_that_meet_at_a_break_leave_the_expressions_of_longer_phrases():
    texts = ["left lung mass"] * 4 + ["left\n\nlung clear", "fine", "well", "good"]
    regex = scan(texts, np.arange(8) < 4).loc["left lung mass", "regex"]
    assert [bool(re.search(regex, text)) for text in texts] == [True] * 4 + [False] * 4


def test_phrases_that_point_opposite_ways_stay_apart():
    assert induced(["a big mass"], ["a small mass"]).empty


def test_an_expression_is_tested_on_all_that_it_matches():
    """One person has a combination of choices that is too rare to be an n-gram."""
    row = induced(["a red big old mass", "a blue big new mass"], others=["a red big new mass"])
    assert row.loc["a (red|blue) big (old|new) mass", ["cases", "rarest"]].tolist() == [24, 11]


def test_past_the_most_groups_the_strongest_are_folded(monkeypatch):
    phrases = ["no big node", "no small node", "a big mass", "a small mass"]
    assert len(induced(phrases)) == 2
    monkeypatch.setattr(induction, "MOST_GROUPS", 1)
    assert induced(phrases).index.tolist() == ["no (big|small) node"]


def test_a_member_with_another_within_it_is_left_out():
    found = induced(["a red mass", "a blue mass", "a red mass or mass", "a a blue mass"])
    assert "a (red|blue) mass" in found.index and not found.index.str.contains("^a .*or mass").any()


def test_alignment_is_global():
    assert align((1, 2, 3, 4), (1, 3, 5, 4)) == [(0, 0), (2, 1), (3, 3)]
    assert align((7, 1, 2), (1, 2, 7)) == [(1, 0), (2, 1)]


@given(st.lists(st.lists(st.integers(1, 4), max_size=6), min_size=2, max_size=4))
def test_an_expression_matches_every_member(middles):
    members = [(8, *middle, 9) for middle in middles]
    assert set(members) <= set(expand(consolidate(members)))


def test_marks_stay_text_and_every_pattern_reads_back():
    marks = [*"()|?*+.[]{}^$\\⟨⟩-=@'", "7.5", "\u2026", "\u2474", "\u00b4", "癌", "İ", "µg", "ß"]
    texts = [f"x {mark} y" for mark in marks for _ in range(2)]
    for shift in range(0, len(texts), 8):
        cases = texts[shift : shift + 8]
        everyone = cases + ["z"] * 30
        table = scan(everyone, np.arange(len(everyone)) < len(cases))
        assert "regex" in set(table["kind"])
        corpus = corpus_of(everyone)
        found = corpus.presence(list(map(Notation(corpus.vocabulary).read, table.index)))
        assert found.getnnz(axis=1).tolist() == table["people"].tolist()
        for pattern, row in table[table["kind"] == "regex"].iterrows():
            re.compile(pattern)
            assert sum(bool(re.search(row["regex"], each)) for each in everyone) == row["people"]


def test_an_expression_has_few_ways_to_match_and_no_repeat_that_gives_back():
    phrases = [" ".join(f"k{at} {letter}{at}" for at in range(9)) + " end" for letter in "abc"]
    texts = [text for text in phrases for _ in range(8)] + ["Nothing"] * 30
    table = scan(texts, np.arange(54) < 24, max_length=20).query("kind == 'regex'")
    assert len(table)
    for pattern, regex in table["regex"].items():
        ways = np.prod([each.count("|") + 1 for each in re.findall(r"\(.*?\)", pattern)])
        assert ways <= MOST_PATHS
        assert not re.search(r"[*+}](?<![*+}?]\+)(?!\+)", regex)
        assert not re.search(regex, "k0 a0 " + " " * 200_000)


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [("", "nothing"), ("(a)?", "nothing"), ("(a|b) " * 9, "ways"), ("a" * 20_000, "characters")],
)
def test_a_pattern_that_cannot_be_looked_for_is_refused(pattern, problem):
    with pytest.raises(InputError, match=problem):
        Notation(corpus_of(["a b"]).vocabulary).read(pattern)


def test_a_typed_pattern_needs_no_spaces_around_marks():
    notation = Notation(corpus_of(["Non-keratinising, T2 (left) 10mg"]).vocabulary)
    expected = notation.read("non - keratinising , t2 ( left ) ⟨number⟩ mg")
    assert expected
    assert notation.read("NON-keratinising, T2 (left) <number> mg") == expected


@pytest.fixture(scope="module")
def cardiology(public_data):
    with lzma.open(public_data / "text" / "mtsamples" / "mtsamples_unique.csv.xz") as file:
        notes = pd.read_csv(file).sample(600, random_state=1)
    texts = notes["transcription"].tolist()
    target = Target(notes["specialties"].str.contains("Cardiovascular").to_numpy(bool))
    return texts, scan_notes(corpus_of(texts), target, Discovery(permutations=99)).table


def test_mtsamples_gives_the_phrases_of_cardiology(cardiology):
    passed = cardiology[1].query("passes_fwer and log_odds_ratio > 0")
    assert {"coronary artery", "ventricular", "catheterization", "aortic"} <= {
        *passed.query("kind == 'ngram'")["pattern"].head(20)
    }
    assert passed.query("kind == 'regex'")["pattern"].str.contains("coronary").any()


def test_exported_expressions_find_the_same_people_in_real_notes(cardiology):
    texts, table = cardiology
    for row in (
        table.query("kind != 'numeric'").dropna(subset="regex").groupby("kind").head(3).itertuples()
    ):
        assert sum(bool(re.search(row.regex, text)) for text in texts) == row.people, row.pattern
