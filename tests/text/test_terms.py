import importlib.util
import json
import random
import sys
from itertools import combinations

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from scipy.sparse.csgraph import connected_components

from omopfeat.errors import InputError
from omopfeat.text import terms
from omopfeat.text.hierarchy import apply_hierarchy, fit_hierarchy, level_of
from omopfeat.text.language import Language, load_language
from omopfeat.text.spelling import apply_spelling, fit_spelling
from tests.conftest import require


def rows(table):
    return [(row["note"], row["term"]) for row in table.to_pylist()]


def test_unigrams():
    texts = ["The ulcers bled, 3 times", None, "Coughing"]
    expected = [(0, "the"), (0, "ulcer"), (0, "bleed"), (0, "time"), (2, "cough")]
    assert rows(terms.lemma_unigrams(texts)) == expected


def test_bigrams_skip_stop_words_and_stay_in_their_sentence():
    table = terms.lemma_bigrams(["Pains in the left arm. Fever", "Rash", "Ulcers of the feet"])
    assert [term.split()[0] for _, term in rows(table)][::2] == ["pain", "ulcer"]
    assert [note for note, _ in rows(table)] == [0, 0, 2]
    assert rows(table)[-1] == (2, "ulcer foot")


def test_no_texts():
    assert rows(terms.lemma_unigrams([])) == rows(terms.lemma_bigrams([""])) == []
    assert terms.lemma_phrases([]) == []


def test_the_cervical_papers_swedish_lemmas():
    found = terms.lemma_phrases(["hostade", "Hostar", None, "tumörer, typ 2"], "sv")
    assert found == ["hosta", "hosta", "", "tumör typ 2"]


def test_an_unknown_lemma_language():
    with pytest.raises(InputError, match="no lemmas"):
        terms.lemma_unigrams(["word"], Language(load_language().rules | {"lemmas": "zz"}))


def test_parts_of_speech():
    require(importlib.util.find_spec("en_core_web_sm"), "spaCy and its model en_core_web_sm")
    found = rows(terms.lemma_pos(["", "She walks.", "Two walks, 3."]))
    assert found == [(1, "she/PRON"), (1, "walk/VERB"), (2, "two/NUM"), (2, "walk/NOUN")]
    with pytest.raises(InputError, match="spacy download absent"):
        terms.lemma_pos(["x"], "absent")


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(InputError, match=r'pip install "\.\[spacy\]"'):
        terms.lemma_pos(["x"], "any")


def test_the_cervical_papers_spelling_group():
    variants = "tyreoideacancer,thyroidecancer,thyreoidacancer,thyreoidcancer,tyroideacancer,"
    variants += "tyreoidecancer,thyroidea cancer,thyroideacancer,thyreoidecancer"
    groups = fit_spelling(dict.fromkeys(variants.split(","), 1) | {"thyreoideacancer": 2})
    assert len(groups) == 10
    assert set(groups.values()) == {"thyreoideacancer"}


def test_short_words_numbers_and_first_letters_keep_terms_apart():
    apart = ["pain", "pair", "diabetes typ 1", "diabetes typ 2", "dysphagia", "xysphagia"]
    apart += ["a part", "apart", "grade 1 2 lesion", "grade 12 lesion", "marker100", "marker101"]
    assert fit_spelling(dict.fromkeys(apart, 1)) == {term: term for term in apart}


def test_a_new_spelling_joins_a_group_unless_two_are_as_near():
    groups = json.loads(json.dumps(fit_spelling({"pneumonia": 3, "abcdefgh": 1, "abcdefxx": 1})))
    new = ["pnemonia", "pneu monia", "abcdefgx", "gout"]
    assert apply_spelling(groups, new) == ["pneumonia", "pneumonia", "abcdefgx", "gout"]


def test_spelling_groups_agree_with_all_pairs():
    rng = random.Random(0)

    def word():
        return "".join(rng.choices("abc", k=rng.randint(2, 6)))

    def linked(one, other):
        if one.replace(" ", "") == other.replace(" ", ""):
            return True
        return one.count(" ") == other.count(" ") and all(
            a == b
            or (a[0] == b[0] and min(len(a), len(b)) >= 4 and Levenshtein.distance(a, b) == 1)
            for a, b in zip(one.split(), other.split(), strict=True)
        )

    counts = {
        " ".join(word() for _ in range(rng.randint(1, 2))): rng.randint(1, 3) for _ in range(300)
    }
    names = sorted(counts)
    _, group = connected_components(np.array([[linked(a, b) for a in names] for b in names]))
    members = {g: [names[at] for at in np.flatnonzero(group == g)] for g in group}
    expected = {name: max(members[g], key=counts.get) for name, g in zip(names, group, strict=True)}
    assert fit_spelling(counts, 4) == expected
    assert 20 < len(members) < len(names) - 20


def test_the_cervical_papers_hierarchy():
    seen = ["leukaemia", "acute leukaemia", "chronic leukaemia", "chronic myeloid leukaemia"]
    seen += ["wound", "infected", "wound infected"]
    nodes = fit_hierarchy(dict.fromkeys(seen, 1) | {"infected wound": 2})
    assert apply_hierarchy(nodes, ["chronic myeloid leukaemia", "wound infected", "gout"]) == [
        ["chronic leukaemia", "chronic myeloid leukaemia", "leukaemia"],
        ["infected", "infected wound", "wound"],
        [],
    ]
    assert apply_hierarchy(nodes, ["acute lymphatic leukaemia"], [1]) == [["leukaemia"]]
    with pytest.raises(InputError, match="1 to 4"):
        apply_hierarchy(nodes, [], [5])


def test_the_hierarchy_agrees_with_all_pairs():
    every = [" ".join(words) for size in range(1, 7) for words in combinations("abcdef", size)]
    nodes = fit_hierarchy(dict.fromkeys(every[::2], 1))
    for term, found in zip(every, apply_hierarchy(nodes, every, [2, 3, 4]), strict=True):
        subsets = [node for node in nodes if set(node.split()) <= set(term.split())]
        assert found == [n for n in subsets if len(n) > 1 and (n == term or level_of(n) < 4)]
