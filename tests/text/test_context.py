import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

from omopfeat.errors import InputError
from omopfeat.text.language import Language, load_language
from omopfeat.text.mentions import context_of, span_levels

CASES = {
    None: [
        "She has [fever].",
        "No cough. [Fever] since Monday.",
        "No cough but [fever].",
        "Denies cough, reports [fever].",
        "No distress, with mild [edema].",
        "No change in the [effusion].",
        "Gram-negative [sepsis].",
        "Not only [fever].",
        "No complications from the [appendectomy].",
        "Never smoker with [lung cancer].",
        "No recurrence of her known [melanoma].",
        "CT showed no bleed and MRI showed [infarct].",
        "Biopsy without atypia, consistent with [fibroadenoma].",
        "Not on oxygen, treated for [pneumonia].",
        "He has not been able to sleep with the [cough].",
        "A 3-day history of [cough].",
        "History of gout, presents with [fever].",
        "Prior to [surgery].",
        "Mother reports [fever].",
        "Brought by her mother with [fever].",
        "[Lungs]: no wheezes.",
        "Patient with [diabetes] denied fever.",
        "[Pneumonia] was treated and fever has resolved.",
        "The [rash] has not resolved.",
        "[Troponin] was negative for infarction.",
        "Denies:\n- fever\n\nHas [cough].",
        "FAMILY HISTORY: gout.,ASSESSMENT:,[Asthma].",
    ],
    "negated": [
        "Denies fever, chills, nausea, vomiting, diarrhea, rash, cough, wheeze, ache or [pain].",
        "She doesn\u2019t have [fever].",
        "NO EVIDENCE OF [PNEUMONIA]",
        "The scan was negative for [embolism].",
        "[Fever], chills and cough are denied.",
        "[Embolism] was ruled out.",
        "Now [pain]-free.",
        "Nothing to suggest [osteomyelitis].",
        "None of the sections show [carcinoma].",
        "The specimen lacks [atypia].",
        "At no time did he have [syncope].",
        "The [nodule] is no longer visualized.",
        "No changes suggestive of [ischemia].",
        "No findings consistent with [pneumonia].",
        "Denies the following: cough, [fever].",
        "The [effusion] is not seen.",
        "She did not develop [fever].",
        "[HIV] negative, well.",
        "Negative [Murphy sign].",
        "[Fever]: no\nCough: yes",
        "[Fever]? No.",
        "Denies:\n- fever\n- [chills]",
        "No [change in bowel habits].",
        "I do not think that she has [pneumonia].",
    ],
    "history": ["H/o [stroke].", "[Stroke] 3 years ago.", "PMH:\n1. gout\n2. [asthma]"],
    "hypothetical": [
        "Return if [fever] develops.",
        "Rule out [embolism].",
        "[Embolism] cannot be ruled out.",
        "[Embolism] has not been ruled out.",
        "Possible [pneumonia].",
    ],
    "family": [
        "Her mother had [cancer].",
        "Family history of [cancer].",
        "[Cancer] in her sister.",
        "Family History:\nGout. The patient thinks [cancer] too.",
    ],
    "negated history": ["No history of [stroke]."],
    "negated family": ["No family history of [cancer].", "FH: negative for [cancer]"],
}


def level(marked, language="en"):
    text = marked.replace("[", "").replace("]", "")
    return context_of(text, marked.index("["), marked.index("]") - 1, language)


@pytest.mark.parametrize(("expected", "text"), [(k, text) for k in CASES for text in CASES[k]])
def test_levels(expected, text):
    assert level(text) == expected


def test_swedish():
    assert level("Ingen [feber] men hosta.", "sv") == "negated"
    assert level("Ingen feber men [hosta].", "sv") is None
    assert level("Hereditet: [bröstcancer]", "sv") == "family"


def test_spans_come_in_any_order_but_apart():
    texts = ["no gout", "gout"]
    assert span_levels(texts, [1, 0], [0, 3], [4, 7]).to_pylist() == [None, "negated"]
    for spans in (([0, 0], [0, 3], [7, 7]), ([0], [2], [3]), ([2], [0], [1])):
        with pytest.raises(InputError, match="offsets"):
            span_levels(texts, *spans)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_users_language_replaces_the_built_in_one(tmp_path, encoding):
    path = tmp_path / "de.toml"
    rules = '[triggers.negated]\r\nbefore = "Kein|keine, unauffällig für"\r\nafter = ["fehlt"]'
    path.write_bytes(rules.encode(encoding))
    german = Language(json.loads(json.dumps(load_language(path).rules)))
    for text in ("Keine [Angst]", "unauffällig für [Gicht]", "[Puls] fehlt"):
        assert level(text, german) == "negated"
    assert level("no [fever]", german) is None


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("lemmas = 'en'", "no triggers"),
        ("[triggers", "not valid TOML"),
        ("[triggers.negation]", 'Did you mean "negated"'),
        ("triggers = 1", "must be a table"),
        ("stop_words = 1", "must be text"),
        (f"titles = '{'word ' * 13}'", "over 12 words"),
        (f"titles = '{'a|b|c|d ' * 12}'", "over 100,000 phrases"),
    ],
)
def test_mistakes_in_a_language_file(tmp_path, rules, message):
    (tmp_path / "x.toml").write_text(rules)
    with pytest.raises(InputError, match=message):
        load_language(tmp_path / "x.toml")


def test_an_unknown_language():
    with pytest.raises(InputError, match="en or sv"):
        load_language("xx")


def locate(phrase, sentence):
    """The reference writes its phrase in capitals; headings before it can be in capitals too."""
    pattern = r"\s+".join(map(re.escape, phrase.upper().split()))
    matches = list(re.finditer(rf"(?<!\w){pattern}(?!\w)", sentence))
    return matches[-1] if matches else re.search(pattern, sentence, re.IGNORECASE)


def test_negation_on_the_negex_reference(public_data):
    with (public_data / "text" / "negex" / "sentences.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    texts = [row["sentence"] for row in rows]
    matches = [locate(row["phrase"], row["sentence"]) for row in rows]
    spans = np.array([(note, *match.span()) for note, match in enumerate(matches) if match])
    predicted = np.zeros(len(rows), bool)  # a phrase that is not in its sentence counts as affirmed
    predicted[spans[:, 0]] = [
        "negated" in (x or "") for x in span_levels(texts, *spans.T).to_pylist()
    ]
    truth = np.array([row["negation"] == "Negated" for row in rows])
    score = f1_score(truth, predicted)
    missed, false = (truth & ~predicted).sum(), (predicted & ~truth).sum()
    print(f"F1 {score:.3f}: {missed} missed, {false} false, {len(rows) - len(spans)} not found")
    assert score >= 0.96


def test_the_examples_in_the_docs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "text-processing.md").read_text(encoding="utf-8")
    examples = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    exec(examples["python"], {})
    (tmp_path / "de.toml").write_text(examples["toml"])
    assert level("Kein Husten, sondern [Fieber]", tmp_path / "de.toml") is None
    assert level("[Fieber] wurde ausgeschlossen", tmp_path / "de.toml") == "negated"
