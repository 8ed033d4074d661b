"""Data built to leak, and the sums that a reader could do on its report."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from omopfeat.cohorts.gold import RESERVED, Step, joined
from omopfeat.findings import Finding
from omopfeat.report import bands, groups, listings
from omopfeat.report.disclosure import Disclosure
from omopfeat.report.page import view_of
from tests.report.made import TRAINING, contest, make_run, people, report, rows_of, summary

FOUND, MISSED = {"label": True, "probability": 0.9}, {"label": True}


def attrition(steps):
    return listings.attrition_table(pd.DataFrame(steps, columns=Step._fields), Disclosure(5)).rows


def random_rows(seed):
    random = np.random.default_rng(seed)
    rows = people((int(random.integers(150, 600)), {}))
    n = len(rows)
    label = random.random(n) < 0.35
    score = 1 / (1 + np.exp(-random.normal(seed % 6 * (label - 0.5), 1)))
    return rows.assign(
        label=label,
        probability=score,
        split=random.choice(["test", "cv"], n),
        age=random.integers(15, 90, n),
    )


def small(counts):
    return [count for count in np.round(counts, 6).flat if 0 < abs(count) < 5]


@pytest.mark.parametrize("seed", range(18))
def test_no_two_points_of_a_curve_differ_by_a_few_people(seed):
    rows = random_rows(seed)
    view = view_of(make_run(rows, settings={"training": {"bootstraps": 0}}))
    curve, test = bands.points(view, view.chosen), rows[rows["split"] == "test"]

    def flagged(threshold):
        labels = test["label"][test["probability"] >= threshold]
        return labels.sum(), (~labels).sum()

    counts = np.array([flagged(threshold) for threshold in curve["threshold"]])
    assert len(counts) > 2
    assert curve["recall"].tolist() == pytest.approx(counts[:, 0] / test["label"].sum())
    assert not small(counts[:, None] - counts)
    # The overall metrics give the point in use, so it must yield no count beyond their own.
    for column, used in zip(counts.T, flagged(0.5), strict=True):
        assert set(small(column - used)) <= {-used, column[-1] - used}
    assert not set(curve["threshold"]) & set(test["probability"])


@pytest.mark.parametrize("seed", range(18))
def test_no_subgroup_figure_or_remainder_is_a_few_people(seed):
    rows = random_rows(seed)
    view = view_of(make_run(rows, settings={"training": {"bootstraps": 0}}))

    def ages(table):
        names = [row.name for row in table.rows]
        return table.rows[names.index("Age at the index date") + 1 : names.index("Sex")]

    described = {r.name: [int(c.text) for c in r.cells] for r in ages(groups.characteristics(view))}
    assert not small(list(described.values()))
    assert sum(counts[0] for counts in described.values()) == len(rows)
    test = rows[rows["split"] == "test"]
    cases = test["probability"][test["label"]] >= 0.5
    overall = np.array([cases.sum(), (~cases).sum()])
    left = overall.copy()
    for row in ages(groups.performance(view)):
        sizes = np.array(row.cells[:2], int)
        assert not small(sizes)
        if row.name != "All others":
            assert not small(described[row.name][1:] - sizes)
        if row.cells[3] != "hidden" and sizes[0]:
            found = round(float(row.cells[3].text) * sizes[0])
            assert not small([found, sizes[0] - found])
            left -= [found, sizes[0] - found]
    assert not small(left) or (left == overall).all()


def test_one_person_with_many_entries_is_still_one_person():
    rows = people((30, FOUND), (30, MISSED), (60, {}), (12, {"race_concept_id": 8515}), *TRAINING)
    asian = rows["race_concept_id"] == 8515
    assert "Asian" in [row.name for row in groups.characteristics(view_of(make_run(rows))).rows]
    rows.loc[asian, "person_id"] = 7
    rows.loc[asian, "index_date"] += np.arange(12) * np.timedelta64(1, "D")
    assert "Asian" not in [row.name for row in groups.characteristics(view_of(make_run(rows))).rows]


def test_the_page_holds_nothing_that_gives_away_a_small_count():
    rare = {"race_concept_id": 8557, "probability": 0.87654}
    rows = people((61, FOUND), (37, MISSED), (3, FOUND | rare), (400, {}), *TRAINING)
    run = make_run(
        rows,
        settings={"cohort": {"file": "/wards/ward7.csv"}},
        steps=[("Rows in ward7.csv", 0, 1780), ("Twice", 2, 1778), ("Unlabelled", 277, 1501)],
        findings=[
            Finding("note", "data", "{count} have no birth.", 3),
            Finding("note", "data", "{count} are young.", 1499),
            Finding("warning", "cohort", "ward7.csv ends in remarks."),
        ],
        predictors=[
            ("Rare disease", "condition", "1", 2, 1),
            ("Few cases", "condition", "2", 4, 80),
            ("Nearly all", "condition", "3", 198, 400),
        ],
    )
    leaks = ["Hawaiian", "1,780", "1,499", "Rare disease", "3 have", "1,498"]
    safe, bare = report(run), str(report(run, 1))
    assert [leak for leak in leaks if leak not in bare] == []
    assert [leak for leak in leaks if leak in str(safe)] == []
    assert not re.search(r"ward7|/wards|987654321|1999-12|0\.87654", bare)
    assert rows_of(safe, "attrition") == {
        "Rows in the cohort's source": ["", "over 1,778"],
        "Twice": ["fewer than 5", "1,778"],
        "Unlabelled": ["277", "1,501"],
    }
    assert {name: cells[2:] for name, cells in rows_of(safe, "predictors").items()} == {
        "Few cases": ["hidden", "10%"],
        "Nearly all": ["hidden", "50%"],
    }


def test_moving_one_person_within_a_band_changes_no_line_of_a_curve():
    def drawn(probability, least):
        one = {"label": True, "probability": probability}
        run = make_run(people((20, FOUND), (1, one), (20, MISSED), (50, {}), *TRAINING))
        return run.plot("roc", least).axes[0].lines[1].get_xydata().tolist()

    assert drawn(0.95, 5) == drawn(0.9, 5)
    assert drawn(0.95, 1) != drawn(0.9, 1)


def test_attrition_does_not_restate_a_total_that_it_hides():
    steps = [
        ("People", 0, 9000),
        ("Not drawn", 7499, 1501),
        ("Of these, short", 0, 298),
        ("Cases and their controls", 0, 1501),
        ("No note", 1, 1500),
    ]
    expected = ["over 8,999", "over 1,500", "about 300", "over 1,500", "1,500"]
    assert [row.cells[1] for row in attrition(steps)] == expected


@pytest.mark.parametrize(
    ("gold_steps", "people_in_cdm", "set_aside"),
    [
        ([(0, 375), (2, 373)], "over 1,125", "hidden"),
        ([(0, 375), (50, 325), (2, 323)], "over 1,125", "hidden"),
        ([(0, 375), (372, 3)], "over 1,125", "hidden"),
        ([(0, 377)], "over 1,125", "hidden"),
        ([(0, 375), (50, 325)], "1,500", "375"),
    ],
)
def test_those_set_aside_do_not_give_away_the_gold_cohort(gold_steps, people_in_cdm, set_aside):
    own = [("People", 0, 1500), (RESERVED, 375, 1125)]
    steps = joined(own, [("Step", *step) for step in gold_steps], 1125 + gold_steps[-1][1])
    rows = attrition(steps)
    assert [row.cells for row in rows[:2]] == [["", people_in_cdm], [set_aside, "1,125"]]
    assert len(rows) == len(steps) - 1


def test_levels_are_not_nested_but_a_roll_up_and_a_level_may_be():
    def in_cases(**features):
        predictors = [
            ("Test: low", "measurement", "4", 100, 400),
            ("Test: high", "measurement", "4", 98, 200),
            ("Test", "measurement", "4", 102, 300),
            ("Group", "measurement", "ancestor:9", 96, 500),
        ]
        run = make_run(contest(80, 50), settings={"features": features}, predictors=predictors)
        return {name: cells[2] for name, cells in rows_of(summary(run), "predictors").items()}

    levels = {"Test: low": "50%", "Test: high": "49%"}
    assert in_cases() == levels | {"Test (no level)": "51%", "Group": "48%"}
    assert in_cases(rollups=["ancestor"]).items() >= (levels | {"Group": "hidden"}).items()


def test_with_a_few_test_cases_only_the_overall_metrics_remain():
    run = make_run(people((2, FOUND), (1, MISSED), (400, {}), *TRAINING))
    soup = report(run)
    assert rows_of(soup, "metrics")["LASSO"][:2] == ["1.00", "0.67"]
    assert "A line is" not in soup.text
    assert not soup.select("#thresholds, #subgroups")
    assert not re.search(r"(?<![\d,])(203|403|1,200|400)\b", " ".join(soup.main.stripped_strings))
    assert not any(len(line.get_xdata()) > 1 for line in run.plot().axes[0].lines)


def test_the_study_sets_the_smallest_count():
    run = make_run(contest(80, 50), predictors=[("Ten", "drug", "1", 10, 400)])
    strict = replace(run, study=run.study.model_copy(update={"min_cell_count": 11}))
    assert rows_of(summary(run), "predictors")["Ten"][2] == "5%"
    assert rows_of(summary(strict), "predictors")["Ten"][2] == "hidden"
