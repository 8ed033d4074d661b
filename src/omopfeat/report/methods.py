"""A draft of the methods paragraph, and the provenance."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from omopfeat.report.table import Row, Table
from omopfeat.report.view import View, variant_name
from omopfeat.study import Study
from omopfeat.study.features import DEFAULT_DOMAINS
from omopfeat.study.training import Target, Threshold
from omopfeat.study.windows import Window

_COUNTS = {
    "days": "the number of days on which each concept was recorded",
    "records": "the number of records of each concept",
    "present": "whether each concept was recorded",
}
_CONTROLS_DATES = {
    "case": "their case's",
    "last_visit": "that of their last visit or condition",
    "whole_record": "after the end of their record",
}
_PROVENANCE = {
    "cdm_source": "Data source",
    "cdm_version": "CDM version",
    "cdm_release_date": "CDM release",
    "vocabulary_version": "Vocabulary",
    "omopfeat_version": "omopfeat version",
    "created_at": "Run at (UTC)",
}


def paragraph(view: View) -> str:
    return " ".join([*_cohort(view), *_features(view), *_training(view), *_evaluation(view)])


def provenance_table(view: View) -> Table:
    run = view.run
    facts: dict[str, object] = {"Run": run.run_id, "Seed": run.study.training.seed}
    facts |= {name: run.provenance.get(key) or "not recorded" for key, name in _PROVENANCE.items()}
    return Table([], [Row(name, [str(value)]) for name, value in facts.items()])


def measured_on(view: View) -> str:
    """Whom the reported figures are of."""
    rows = view.entries[view.entries["reported"]]
    who = f"{'cross-validated' if view.run.study.training.test_folds else 'held-out'} {view.unit}"
    if view.run.study.gold:
        who = f"{view.unit} of the gold cohort"
    if not view.has_enough:
        return f"the {who}"
    return f"{len(rows):,} {who}, {rows['label'].sum():,} of them cases"


def _cohort(view: View) -> Iterator[str]:
    run = view.run

    def size(members: pd.Series) -> str:
        labels = view.entries.loc[members, "label"]
        cases = f", of whom {labels.sum():,} were cases" if view.has_enough else ""
        return f"{view.rule.count(len(labels))} {view.unit}{cases}"

    own, *others = map(size, view.cohorts.values())
    source = run.provenance.get("cdm_source") or "a database"
    yield f"The data were from {source}, in the OMOP Common Data Model."
    yield f"We {'trained on' if others else 'studied'} {own}."
    yield from _labels(run.study)
    if gold := run.study.gold_study:
        yield "Those labels were for training only."
        yield f"We tested on a separate gold cohort of {others[0]}."
        yield from _labels(gold)


def _labels(study: Study) -> Iterator[str]:
    cohort, label = study.cohort, study.label
    if cohort.is_sampled:
        controls = cohort.controls
        matched = f", matched on {_listed(controls.match)}" if controls.match else ""
        yield (
            f"Cases had a code of the set “{cohort.case_codes}” {_days(cohort.min_days)}in their "
            f"record, and each had up to {controls.per_case} sampled controls{matched}."
        )
        yield from _eligibility(study)
    elif label and label.column:
        values = f" ({_listed(label.positive, 'or')})" if label.positive else ""
        yield f"Cases were defined by the cohort's column {label.column}{values}."
    elif label and label.window:
        event = f"a code of the set “{label.codes}”" if label.codes else "a cohort table's entry"
        yield f"Cases had {event} {_days(label.min_days)}({_span(label.window)})."


def _eligibility(study: Study) -> Iterator[str]:
    cohort = study.cohort
    if rules := [f"“{r.codes}” {_days(r.min_days)}({_span(r.window)})" for r in cohort.confirm]:
        yield f"A case was confirmed by {_listed(rules, 'or')}."
    dated = _CONTROLS_DATES[cohort.controls.index_date]
    yield f"A case's index date was their first such code, and a control's was {dated}."
    criteria = [f"to be {cohort.sex}"] if cohort.sex else []
    criteria += [f"an age of {cohort.age[0]} to {cohort.age[1]}"] if cohort.age else []
    observed = {"history": cohort.observed_before, "follow-up": cohort.observed_after}
    criteria += [f"{days:,} days of {side}" for side, days in observed.items() if days]
    criteria += [f"no event of “{name}”" for name in cohort.exclude]
    criteria += [f"no earlier event of “{name}”" for name in cohort.exclude_before]
    if criteria:
        yield f"Both needed {_listed(criteria)}."


def _features(view: View) -> Iterator[str]:
    study = view.run.study
    features = study.features
    domains = DEFAULT_DOMAINS if features.domains is None else features.domains
    if domains:
        yield (
            f"Features were {_COUNTS.get(features.count, features.count)}, in the "
            f"{_listed(domains)} data{' that the database had' * (features.domains is None)}."
        )
    if features.rollups:
        yield f"Codes were rolled up by {_listed(features.rollups)}."
    if features.normalise:
        yield f"Counts were normalised by {features.normalise.replace('_', ' ')}."
    if "cnn" in study.training.models:
        yield "The CNN read the days with each code in each week."
    if features.demographics:
        yield "Age and sex were features."
    windows = (f"{name} ({_span(window)})" for name, window in study.windows.items())
    yield f"With the index date as day 0, the windows were {_listed(windows)}."
    if excluded := [f"“{name}”" for name in dict.fromkeys(study.excluded_codes)]:
        yield f"Events of {_listed(excluded)} were removed before counting."
    if features.min_prevalence:
        share = f"{features.min_prevalence * 100:g}%"
        yield f"Features of under {share} of the training people were dropped."


def _training(view: View) -> Iterator[str]:
    training = view.run.study.training
    if training.test_folds:
        yield f"Predictions were pooled over {training.test_folds} test folds."
    elif training.test_from:
        yield f"People who entered from {training.test_from} on were held out as the test set."
    elif not view.run.study.gold:
        yield "A test set was held out, with all of a person's entries on one side."
    methods = dict.fromkeys(view.name(method) for method, _, _ in view.models)
    variants = dict.fromkeys(variant_name(v) for _, _, v in view.models if v != "plain")
    yield (
        f"We trained {_listed(methods)}"
        + (f" (with the variants {_listed(variants)})" if variants else "")
        + f", {'tuned and ' * training.tune}calibrated "
        + (
            "on a development set."
            if training.development_fraction
            else f"by {training.folds}-fold cross-validation."
        )
    )
    method, window, variant = view.chosen
    among = f" in {_listed(training.choose_from, 'or')}" if training.choose_from else ""
    pooled = training.test_folds and not training.development_fraction
    basis = "on the development set" if training.development_fraction else "out of fold"
    choice = "The study's first model" if pooled else f"The model with the best AUPRC {basis}"
    basis = "from the pooled probabilities" if pooled else basis
    yield (
        f"{choice}{among} was chosen: "
        f"{view.name(method, variant)}, in the window {window}, with "
        f"{view.run.chosen['features']:,} features. Its threshold of "
        f"{view.threshold(view.chosen):.3g} was {_threshold(training.threshold, basis)}."
    )


def _evaluation(view: View) -> Iterator[str]:
    study = view.run.study
    for name, baseline in study.baselines.items():
        yield (
            f"Comparator: {view.name(name)}, which flagged a code of the set "
            f"“{baseline.codes}” {_days(baseline.min_days)}in the window."
        )
    yield f"Performance was measured on {measured_on(view)}."
    if (view.entries["weight"] != 1).any():
        yield f"Sampled controls carried their sampling weights{' in training' * bool(study.gold)}."
    if study.training.bootstraps:
        matched = study.cohort.is_sampled and not study.gold
        yield (
            f"Intervals are 95% percentile intervals from {study.training.bootstraps:,} bootstrap "
            f"resamples that kept each {'matched set' if matched else 'person'} whole, paired for "
            "differences."
        )
    yield f"The analysis used omopfeat {view.run.provenance['omopfeat_version']}."


def _threshold(rule: Threshold, basis: str) -> str:
    if isinstance(rule, Target):
        target = f"precision of {rule.precision}" if rule.precision else f"recall of {rule.recall}"
        return f"set {basis}, aiming at a {target}"
    if isinstance(rule, str):
        return f"set {basis} for the best {'F1' if rule == 'f1' else 'Youden index'}"
    return "fixed in advance"


def _days(least: int) -> str:
    return f"on at least {least} days " if least > 1 else ""


def _span(window: Window) -> str:
    start, end = window
    if math.isinf(start):
        return "all time" if math.isinf(end) else f"up to day {end}"
    return f"from day {start}" if math.isinf(end) else f"days {start} to {end}"


def _listed(names: Iterable[str], last: str = "and") -> str:
    *others, final = names
    return f"{', '.join(others)} {last} {final}" if others else final
