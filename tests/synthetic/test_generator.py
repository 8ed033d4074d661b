"""The scenario language does what its settings say, and refuses what it cannot do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from omopfeat.errors import InputError
from tests.synthetic.measures import events, simulate

BASE = """
[population]
persons = 5000
index_dates = [2015-01-01, 2016-12-31]
data_dates = [2000-01-01, 2030-12-31]
history = [730, 730]
follow_up = [730, 730]

[label]
shares = { case = 0.2, control = 0.8 }

[groups]
treated = { share = { all = 0.1, case = 0.5 }, onset = [100, 100] }

[concepts]
cough = { name = "Cough", domain = "condition", icd9 = "786.2", icd10 = "R05" }

[concepts.marker]
name = "Marker"
domain = "measurement"

[concepts.marker.lab]
unit = "ng/mL"
median = 10
range = [5, 20]
effects = [{ after = "treated", days = [0, inf], times = 3 }]

[pools]
filler = { domain = "drug", size = 50 }

[[streams]]
"""


@pytest.fixture
def draw(tmp_path):
    def tables(stream, change=("", ""), **options):
        path = tmp_path / "small.toml"
        path.write_text(BASE.replace(*change) + stream)
        return simulate(path, **options)

    return tables


def cases(tables):
    return tables["registry"].query("summary_stage == 'case'").person_id


def test_shares_are_met_to_within_a_person_a_batch(draw):
    tables = draw('share = { "treated & !case" = 0.5, case = 0.3 }\nrecords = { cough = 1 }')
    is_case = events(tables).person.isin(cases(tables))
    assert len(cases(tables)) == 1000
    assert is_case.sum() == pytest.approx(1000 * 0.3, abs=2)
    assert (~is_case).sum() == pytest.approx(4000 * 0.1 * 0.5, abs=3)


def test_rates_go_by_group_and_observed_time(draw):
    tables = draw("per_year = { all = 1, case = 3 }\ndays = [0, inf]\nrecords = { cough = 0.5 }")
    records = events(tables)
    is_case = records.person.isin(cases(tables))
    assert is_case.sum() / 1000 == pytest.approx(3 * 2 * 0.5, rel=0.08)
    assert (~is_case).sum() / 4000 == pytest.approx(1 * 2 * 0.5, rel=0.08)
    assert (records.day.min(), records.day.max()) == (0, 730)


def test_days_count_from_the_onset_of_a_group(draw):
    records = events(draw('after = "treated"\ndays = [-2, 1]\nvisits = 3\nrecords = { cough = 1 }'))
    assert set(records.day) == {98, 99, 100, 101}
    assert records.person.nunique() == pytest.approx(500 + 400, abs=3)
    assert len(records) / 900 == pytest.approx(3, rel=0.05)


def test_a_stream_outside_observation_records_nothing(draw):
    tables = draw("days = [731, inf]\nrecords = { cough = 1, marker = 1, filler = 1 }")
    assert (len(tables["person"]), len(tables["visit_occurrence"])) == (5000, 0)


def test_an_effect_moves_the_values_of_its_group_from_its_onset(draw):
    def median(stream):
        return draw(f"{stream}\nrecords = {{ marker = 1 }}")["measurement"].value_as_number.median()

    assert median('after = "treated"\ndays = [0, 0]') == pytest.approx(30, rel=0.05)
    assert median('after = "treated"\ndays = [-1, -1]') == pytest.approx(10, rel=0.05)
    assert median('share = { "!treated" = 1 }') == pytest.approx(10, rel=0.05)


def test_flags_agree_with_values(draw):
    rows = draw("visits = 4\nrecords = { marker = 1 }")["measurement"]
    flagged = rows.dropna(subset="value_as_concept_id")
    value = flagged.value_as_number
    expected = np.select([value < 5, value > 20], [45881666, 45876384], 45884153)
    assert flagged.value_as_concept_id.tolist() == expected.tolist()
    assert len(set(expected)) == 3
    assert len(flagged) / len(rows) == pytest.approx(0.15, abs=0.01)
    assert rows.range_high.notna().mean() == pytest.approx(0.8, abs=0.01)


def test_pools_follow_zipfs_law_and_repeat_within_people(draw):
    stream = "visits = 10\nrecords = { filler = 2 }"
    plain = events(draw(stream))
    sizes = plain.code.value_counts()
    assert sizes["filler-1"] / sizes["filler-10"] == pytest.approx(10, rel=0.1)
    assert (plain.concept == 0).mean() == pytest.approx(0.02, abs=0.003)
    chronic = events(draw(stream, ("size = 50", "size = 50, repeat = 1, personal = 2")))
    assert chronic.groupby("person").code.nunique().max() == 2


def test_a_seed_fixes_the_data_and_another_deals_other_local_ids(draw):
    stream = "records = { cough = 1, marker = 1, filler = 1 }"
    one, again, other = (draw(stream, persons=50, seed=seed) for seed in (1, 1, 2))
    for table, rows in one.items():
        pd.testing.assert_frame_equal(rows, again[table])
    assert not one["registry"].equals(other["registry"])
    both = one["concept"].merge(other["concept"], on=["vocabulary_id", "concept_code"])
    assert len(both) == len(one["concept"]) == len(other["concept"])
    assert both.concept_name_x.equals(both.concept_name_y)
    same, local = both.concept_id_x == both.concept_id_y, both.concept_id_x > 2_000_000_000
    assert same[~local].all()
    assert same[local].mean() < 0.2


@pytest.mark.parametrize(
    ("stream", "change", "message"),
    [
        ("per_yaer = 1", ("", ""), r"streams\.1: unknown key 'per_yaer'. Did you mean 'per_year'"),
        ("share = { caes = 1 }", ("", ""), "no earlier group 'caes'. Did you mean 'case'"),
        ("after = 'cured'", ("", ""), "no group 'cured'"),
        ("days = [5, 1]", ("", ""), "lower end first"),
        ("visits = 1\nper_year = 1", ("", ""), "both set"),
        ("per_year = 1000", ("history", "activity = 1000\nhistory"), "over 100,000 records"),
        ("days = [", ("", ""), "not valid TOML"),
        ("", ("cough = {", "coughs = {"), "no concept, pool or note 'cough'"),
        ("", ("case = 0.2", "case = 0.3"), "add up to 1.1"),
        ("", ("treated = {", "case = {"), "'case' is defined twice"),
        ("", ("all = 0.1", "treated = 0.1"), "no earlier group 'treated'"),
        ("", ('icd9 = "786.2"', 'parent = "cough"'), "no earlier concept 'cough'"),
        ("", ('icd9 = "786.2"', "id = 8507"), "8507 is taken"),
        ("", ("ng/mL", "ng/ml"), "Did you mean 'ng/mL'"),
        ("", ("2000-01-01", "2016-01-01"), "outside data_dates"),
        ("", ("size = 50", "size = 100001"), "over 100,000 concepts"),
    ],
)
def test_a_faulty_scenario_is_refused(draw, stream, change, message):
    with pytest.raises(InputError, match=message):
        draw(f"records = {{ cough = 1 }}\n{stream}", change)


def test_the_manuals_example_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "synthetic-data.md").read_text("utf-8")
    (tmp_path / "scenario.toml").write_text(page.split("```toml")[1].split("```")[0])
    tables = simulate(tmp_path)
    assert tables["registry"].outcome.value_counts().to_dict() == {"control": 900, "case": 100}
    assert tables["drug_exposure"].person_id.nunique() == pytest.approx(60 + 45, abs=2)
