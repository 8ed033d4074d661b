"""Notes say what their templates say, to whom and when they say it."""

import re

import pytest
from rapidfuzz.distance import Levenshtein

from omopfeat.errors import InputError
from tests.pages import blocks
from tests.synthetic.measures import simulate

BASE = """
[population]
persons = 1000
index_dates = [2015-01-01, 2016-12-31]
data_dates = [2000-01-01, 2030-12-31]

[label]
column = "outcome"
shares = { case = 0.4, control = 0.6 }

[concepts]
pain = { name = "Any pain", domain = "condition" }
chest = { name = "Chest pain", domain = "condition", parent = "pain", synonyms = ["CP"] }
head = { name = "Headache", domain = "condition", parent = "pain" }

[[streams]]
days = [-100, 99]
visits = 4
records = { letter = 1 }

[notes.letter]
title = "Letter"
"""


@pytest.fixture
def write(tmp_path):
    def notes(settings):
        (tmp_path / "scenario.toml").write_text(BASE + settings)
        tables = simulate(tmp_path)
        rows = tables["note"].merge(tables["registry"], on="person_id")
        return rows.assign(day=(rows.note_date - rows.index_date).dt.days, text=rows.note_text)

    return notes


def test_slots_give_every_alternative_and_number(write):
    notes = write('sections.A = ["{left |}leg, {1..3}.", "End."]')
    legs = {f"A: {leg}, {number}. End." for leg in ("Left leg", "Leg") for number in (1, 2, 3)}
    assert set(notes.text) == legs
    assert (set(notes.note_title), set(notes.note_source_value)) == ({"Letter"}, {"letter"})


def test_a_concept_is_called_by_the_names_of_the_lowest_below_it(write):
    assert set(write('sections.A = ["No {pain}"]').text) == {
        f"A: No {name}" for name in ("chest pain", "CP", "headache")
    }


def test_sentences_go_by_group_and_day_and_an_empty_section_is_left_out(write):
    notes = write("""
        sections.A = [{ text = "Ill.", share = { case = 0.3 }, days = [-50, -1] }]
        sections.B = ["Seen."]
    """)
    assert set(notes.text) == {"A: Ill.\n\nB: Seen.", "B: Seen."}
    ill, due = notes.text.str.contains("Ill"), notes.eval("outcome == 'case' and -50 <= day <= -1")
    assert not ill[~due].any()
    assert ill[due].mean() == pytest.approx(0.3, abs=0.06)


def test_a_trait_stays_with_a_person_and_a_phrase_does_not(write):
    notes = write("""
        sections.A = ["{own} {any}"]
        [traits]
        own = { all = ["{1..9}"], case = ["{11..19}"] }
        [phrases]
        any = ["{1..9}", "{own}"]
    """)
    notes[["own", "other"]] = notes.text.str.extract(r"(\d+) (\d+)").astype(int)
    assert (notes.own > 10).equals(notes.outcome == "case")
    kinds = notes.groupby("person_id")[["own", "other"]].nunique()
    assert (notes.own.nunique(), kinds.own.max()) == (18, 1)
    assert kinds.other.mean() > 2


def test_misspellings_are_one_edit_away_and_keep_the_first_letter(write):
    said = write('sections.A = ["No {chest}"]\n[recording]\nmisspelt = 0.2').text.str[6:]
    wrong = said[~said.isin(["chest pain", "CP"])]
    assert len(wrong) / (said != "CP").sum() == pytest.approx(0.2, abs=0.03)
    assert {(text[0], Levenshtein.distance(text, "chest pain")) for text in wrong} == {("c", 1)}
    assert {"chestpain", "chest pan", "chesst pain"} <= set(wrong)


def doubling(levels, copies):
    lines = [f'p{k + 1} = ["{f"{{p{k}}}" * copies}"]' for k in range(levels)]
    return "\n".join(['sections.A = ["x"]\n[phrases]\np0 = [""]', *lines])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('sections.A = ["{pian}"]', "notes.letter: there is no .* 'pian'. Did you mean 'pain'"),
        ('sections.A = ["{a|{b}}"]', r"sections\.A\.1\.text: a brace is unmatched"),
        ('sections.A = ["{9..1}"]', "lower end first"),
        ('sections.A = [{ text = "x", share = { caes = 1 } }]', "Did you mean 'case'"),
        ('sections.A = ["x"]\n[traits]\nx.caes = ["x"]', "traits.x: .* Did you mean 'case'"),
        ('sections.A = ["x"]\n[phrases]\nloop = ["{loop}"]', "earlier trait or phrase, 'loop'"),
        ('sections.A = ["x"]\n[phrases]\npain = ["x"]', "'pain' is defined twice"),
        (doubling(19, 2), "over 100,000 characters"),
        (doubling(2000, 1), "over 20 phrases deep"),
    ],
    ids=lambda value: re.sub(r"\W+", " ", value)[:30],
)
def test_a_faulty_template_is_refused(write, settings, message):
    with pytest.raises(InputError, match=message):
        write(settings)


def test_the_manuals_example_runs(tmp_path):
    (tmp_path / "scenario.toml").write_text("\n".join(blocks("synthetic-data.md", "toml")))
    texts = simulate(tmp_path)["note"].note_text
    assert texts.str.match(r"HISTORY: (Has|Reports) cough for \d (days|weeks)\.").any()
