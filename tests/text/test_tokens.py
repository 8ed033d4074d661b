import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omopfeat.text.tokens import tokenize


def words(text):
    return tokenize([text]).to_table()["text"].to_pylist()


def sentences(text):
    table = tokenize([text]).to_table()
    spans = table.group_by("sentence", use_threads=False).aggregate(
        [("start", "min"), ("end", "max")]
    )
    return [text[row["start_min"] : row["end_max"]] for row in spans.to_pylist()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("HbA1c 7.5%, 10mg q4h", "HbA1c 7.5 % , 10 mg q4h"),
        ("doesn't have Crohn\u2019s 'flare'", "doesn't have Crohn\u2019s ' flare '"),
        ("non-small 120/80.", "non - small 120 / 80 ."),
        ("\ufeffБоль\u00a0\tживота", "Боль живота"),  # noqa: RUF001
        ("无咳嗽38度", "无 咳 嗽 38 度"),
        ("बुखार नहीं है", "बुखार नहीं है"),
    ],
)
def test_tokens(text, expected):
    assert words(text) == expected.split()


@pytest.mark.parametrize(
    "expected",
    [
        [
            "Dr. Smith saw the pt. today. ",
            "E. coli grew. ",
            "Takes 2.5 mg p.o. b.i.d. ",
            "She is well.",
        ],
        ["Has hepatitis B. ", "No fever.", "Eats well"],
        ['He said "no." ', "Really?! ", "yes"],
        ["Meds:\n", "1. aspirin\n", "2) statin\r\n", "- oxygen"],
        ["Plan: ", "1. rest. ", "2. fluids"],
        ["The patient denies having had any fever, chills or night\r\nsweats."],
        ["No evidence of\nParkinson disease"],
        ["no fever\n", "cough"],
        ["There was nothing at all to find on the left side of\n\n", "cough"],
        ["no fever ", "Family History: gout"],
        ["HTN,DM,CAD and 1,000 mg"],
        ["患者发热。", "无咳嗽。"],
    ],
)
def test_sentences(expected):
    assert sentences("".join(expected)) == [sentence.strip() for sentence in expected]


def test_commas_that_stand_for_line_breaks():
    text = "EXAM: , Chest film,IMPRESSION:,1.  No mass,2.  Effusion, small.,PLAN:,Rest."
    assert sentences(text) == [
        "EXAM: , Chest film",
        "IMPRESSION:",
        "1.  No mass",
        "2.  Effusion, small.",
        "PLAN:,Rest.",
    ]


@pytest.mark.parametrize(
    ("text", "section"),
    [
        ("here", None),
        ("FAMILY HISTORY: here", "family_history"),
        ("family hx - here", "family_history"),
        ("Family History\nhere", "family_history"),
        ("FAMILY HISTORY Mother here", "family_history"),
        ("SOCIAL AND FAMILY HISTORY: here", "family_history"),
        ("FAMILY HISTORY: MOTHER: well. CAD: yes. HEART DISEASE: here", "family_history"),
        ("Family history:\n\nMother: here", "family_history"),
        ("Family history: none Social History: here", "social_history"),
        ("FAMILY HISTORY: none. WORK STATUS: here", "other"),
        ("HISTORY OF PRESENT ILLNESS: here", "present_illness"),
        ("PMH: gout.,CURRENT MEDICATIONS:,here", "medications"),
        ("Plan: ask about family history. Then here", "plan"),
        ("Plan:\nFamily history of cancer: here", "plan"),
    ],
)
def test_sections(text, section):
    assert tokenize([text]).to_table()["section"][-1].as_py() == section


PIECES = [*" \n\r.,:-'1aB(?", "PMH", "Dr", "é", "热", "😀", "\0", "\u0301", "family history"]
TEXT = st.none() | st.text(max_size=8) | st.lists(st.sampled_from(PIECES)).map("".join)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(TEXT, max_size=4))
def test_offsets_hold_and_neighbours_in_a_batch_change_nothing(texts):
    rows = tokenize(pa.array(["cut off", *texts], pa.large_string())[1:]).to_table().to_pylist()
    for note, text in enumerate(texts):
        own = [row for row in rows if row["note"] == note]
        assert all(text[row["start"] : row["end"]] == row["text"] for row in own)
        visible = [c for c in text or "" if unicodedata.category(c)[0] in "LMNS"]
        found = "".join(row["text"] for row in own)
        assert [c for c in found if unicodedata.category(c)[0] in "LMNS"] == visible
        shifted = [
            row | {"note": 0, "sentence": row["sentence"] - own[0]["sentence"]} for row in own
        ]
        assert shifted == tokenize([text]).to_table().to_pylist()
