import datetime

import pyarrow as pa
import pytest

import omopfeat
from omopfeat.cdm.writing import write_cdm
from omopfeat.errors import InputError
from tests.cdm import day, make_study
from tests.review.conftest import CODE, STUDY


def warnings(result):
    return " ".join(str(finding) for finding in result.findings if finding.level == "warning")


def test_a_rule_that_the_model_can_see(each_site):
    site = each_site
    found = omopfeat.evaluate_rule(1, site.warehouse, baseline="code")
    unseen, coded = set(site.people) - site.trained, site.having[CODE]
    assert (found.people, found.flagged) == (len(unseen), len(unseen & coded))
    assert not warnings(found)
    assert "and the error of the model's calibration" in found.intervals
    cases = {person for person, is_case in site.cases.items() if is_case}
    metrics = found.metrics.set_index("metric")
    for metric, among in (("sensitivity", cases), ("precision", coded)):
        low, high = metrics.loc[metric, ["ci_low", "ci_high"]]
        assert low < len(cases & coded) / len(among) < high < low + 0.35


def test_a_rule_that_knows_more_is_caught_twice(site):
    found = omopfeat.evaluate_rule(1, site.warehouse, baseline="hidden")
    assert found.metrics.set_index("metric").loc["precision", "ci_high"] < 0.8  # truly 1
    assert "100% of the rule's records" in warnings(found)
    assert "The assumption fails" in warnings(found)


def test_a_cohort_table_is_read_like_the_baseline_that_made_it(each_site):
    site = each_site
    rows = [(7, person, day(100)) for person in site.having[CODE]] + [(8, site.people[-1], day(0))]
    names = ["cohort_definition_id", "subject_id", "cohort_start_date"]
    with write_cdm(site.warehouse, replace=True) as writer:
        writer.append(
            "rules", pa.table(list(map(list, zip(*rows, strict=True))), names), schema="study"
        )

    def evaluate(**options):
        return omopfeat.evaluate_rule(1, site.warehouse, cohort_table="study.rules", **options)

    baseline = omopfeat.evaluate_rule(1, site.warehouse, baseline="code")
    assert evaluate(cohort_id=7).metrics.equals(baseline.metrics)
    assert evaluate(cohort_id=7, as_of=day(99)).flagged == 0
    early = evaluate(cohort_id=7, study=make_study(windows={"early": [0, 69]}), window="early")
    assert early.flagged == 0 and "flags none" in warnings(early)
    with pytest.raises(InputError, match="no rows of that cohort"):
        evaluate(cohort_id=9)
    with pytest.raises(InputError, match="--cohort-id"):
        evaluate()
    evening = datetime.datetime.combine(day(100), datetime.time(21))
    assert evaluate(cohort_id=7, as_of=evening).flagged == baseline.flagged


def test_the_default_window_is_the_models_whatever_another_study_calls_so(site):
    study = make_study(STUDY, windows={"all": [40, 50]})

    def flagged(**options):
        return omopfeat.evaluate_rule(1, site.warehouse, baseline="code", **options).flagged

    assert flagged(study=study) == flagged() > flagged(study=study, window="all") == 0


def test_held_out_people_stand_for_those_trained_on(site):
    study = make_study(STUDY, cohort={"sql": "SELECT * FROM study.cohort WHERE label IS NOT NULL"})
    run = omopfeat.run(study, site.warehouse)
    tested = run.predictions.query("split == 'test'").groupby("person_id")["probability"].first()
    means = tested.groupby(tested.index.map(site.cases)).mean()
    share = sum(site.cases[person] for person in site.people[:400]) / 400
    found = omopfeat.evaluate_rule(run.run_id, site.warehouse, baseline="code").metrics
    prevalence = found.set_index("metric").loc["prevalence", "value"]
    assert prevalence == pytest.approx(share * means[True] + (1 - share) * means[False])


def test_labels_from_codes_and_a_wider_window_are_warned_of(site):
    label = {"codes": "hidden", "window": [-99, 0]}
    run = omopfeat.run(make_study(STUDY, label=label, windows={"past": [-99, 0]}), site.warehouse)
    found = omopfeat.evaluate_rule(run.run_id, site.warehouse, baseline="code", window="ever")
    assert "which no one confirmed" in warnings(found)
    assert "outside the model's window" in warnings(found)


def test_a_model_file_without_its_run(site, tmp_path):
    (path := tmp_path / "model.omopfeat").write_bytes(site.run.model_file)
    elsewhere = omopfeat.connect(site.db, results_schema="other")
    found = omopfeat.evaluate_rule(path, elsewhere, baseline="code")
    assert found.people == 600 and "trained on is not known" in warnings(found)
    assert "but not the error" in found.intervals


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "several baselines"),
        ({"baseline": "code", "cohort_table": "a.b"}, "a baseline or a cohort"),
        ({"cohort_id": 1}, "add --cohort-table"),
        ({"baseline": "code", "seed": -1}, "--seed"),
        ({"baseline": "code", "as_of": datetime.date(1990, 1, 1)}, "cohort is empty"),
    ],
)
def test_mistakes_are_named(site, options, message):
    with pytest.raises(InputError, match=message):
        omopfeat.evaluate_rule(1, site.warehouse, **options)
