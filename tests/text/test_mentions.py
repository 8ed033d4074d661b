import random
import threading

import pyarrow as pa
import pytest

from omopfeat.errors import InputError
from omopfeat.text import batches
from omopfeat.text.concepts import ConceptIndex
from omopfeat.text.mentions import find_mentions


def index_of(*names, language="en"):
    table = pa.table({"concept_id": range(1, len(names) + 1), "name": names})
    return ConceptIndex.build(table.to_batches(2), language)


def found(text, *names):
    rows = find_mentions([text], index_of(*names)).to_pylist()
    return [(text[row["start"] : row["end"]], names[row["concept_id"] - 1]) for row in rows]


def test_a_row_for_each_mention():
    texts = [None, "Åsa, no history of chest pain.", "", "FAMILY HISTORY: gout"]
    assert [
        tuple(row.values())
        for row in find_mentions(texts, index_of("pain", "Chest pain", "Gout")).to_pylist()
    ] == [
        (1, 19, 29, 2, "negated history", None),
        (3, 16, 20, 3, "family", "family_history"),
    ]


def test_longest_match_agrees_with_a_plain_search():
    rng = random.Random(0)
    words = ["aaa", "bbb", "ccc", "ddd"]
    for _ in range(15):
        names = sorted({" ".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(25)})
        text, expected, at = rng.choices(words, k=300), [], 0
        while at < len(text):
            phrases = (" ".join(text[at : at + size]) for size in range(5, 0, -1))
            name = next((phrase for phrase in phrases if phrase in names), "")
            expected += [(name, name)] if name else []
            at += len(name.split()) or 1
        assert found(" ".join(text), *names) == expected


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("CROHN\u2019S  DISEASE", "Crohn disease"),
        ("non small-cell cancer", "Non-small cell cancer"),
        ("headaches", "Headache (finding)"),
        ("drug allergies", "Drug allergy"),
        ("rashes", "Rash"),
        ("Me\u0301nie\u0300re", "Ménière"),
        ("ﬁbrosis", "Fibrosis"),
        ("E. coli", "E. coli"),
        ("MI", "MI"),
        ("AIDS", "AIDS"),
        ("咳嗽", "咳嗽"),
    ],
)
def test_spellings_of_a_name(text, name):
    assert found(f"({text})", name) == [(text, name)]


def test_common_words_are_not_concepts():
    names = ["A", "ALL", "WAS", "May", "Normal", "Patient", "AIDS", "TEN", "CAT", "10", "Results"]
    names += ["Follow-up", "Ruled out", "He", "Shingles", "Allergy", "%"]
    text = "ALLERGY: A patient was all normal. HE WAS. Results may follow up, 10%, ruled out."
    assert found(text + " Her cat aids ten. A shingle.", *names) == []


def test_no_match_runs_across_sentences_or_notes():
    assert len(find_mentions(["chest", "pain", "chest\n\npain"], index_of("chest pain"))) == 0


def test_a_shared_name_goes_to_the_lowest_rank_and_then_id():
    rows = [(2**63 - 1, "Cold sore", 0), (2**63 - 2, "cold-sore", 0), (5, "COLD SORE", 1)]
    rows += [(0, "cold sore", 0), (None, "cold sore", 0), (1, None, 0)]
    for order in (rows, rows[::-1]):
        table = pa.table(list(zip(*order, strict=True)), names=["concept_id", "name", "rank"])
        mentions = find_mentions(["cold sore"], ConceptIndex.build(table.to_batches(1)))
        assert mentions["concept_id"].to_pylist() == [2**63 - 2]


def test_ids_that_are_floats_are_refused():
    with pytest.raises(InputError, match="integer"):
        ConceptIndex.build([pa.table({"concept_id": [1.0], "name": ["gout"]})])


def test_nothing_in_gives_an_empty_table_of_the_same_shape():
    schema = find_mentions(["gout"], index_of("gout")).schema
    assert find_mentions([], index_of("gout")) == schema.empty_table()
    assert find_mentions(["gout"], ConceptIndex.build([])) == schema.empty_table()


def test_a_name_keeps_its_own_triggers_to_itself():
    index = index_of("diabetes without complication", "gout", "absence of pulse", "pallor")
    table = find_mentions(
        ["Diabetes without complication, gout. Absence of pulse or pallor"], index
    )
    assert table["level"].to_pylist() == [None, None, None, "negated"]


def test_batches_and_threads_change_nothing(monkeypatch):
    texts = random.Random(0).choices(["PMH: gout", "gout", "Denies:", "- gout", "no", None], k=80)
    index = index_of("gout")
    whole = find_mentions(texts, index, workers=1)
    monkeypatch.setattr(batches, "BATCH_BYTES", 30)
    assert find_mentions(texts, index, workers=3) == whole


def test_an_interrupt_stops_the_work_and_its_threads():
    done, before = [], threading.active_count()

    def items():
        yield from range(3)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(batches.in_threads(done.append, items(), 2))
    assert threading.active_count() == before
    assert 0 in done


def test_a_huge_note_with_no_breaks():
    table = find_mentions(["no " + "gout " * 200_001], index_of("gout gout"))
    assert len(table) == 100_000
    assert table["level"][0].as_py() == "negated"
    assert table["level"][-1].as_py() is None
