"""The first screen: whether the chosen model beats the code query, by how much and how surely."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from omopfeat.evaluation.metrics import Method
from omopfeat.report.table import Row, Table, estimate, in_words, number, percent
from omopfeat.report.view import METRIC_NAMES, Interval, View

COMPARED = ("precision", "recall", "f1")
FEW_CASES = 20

_HEADLINES = {
    "better": "The model beats the {query}",
    "worse": "The model does worse than the {query}",
    "unclear": "The model is not clearly better than the {query}",
    "unmeasured": "It is not known whether the model beats the {query}",
}
_CERTAINTY = {
    "better": "The whole interval is above zero, so chance is an unlikely explanation.",
    "worse": "The whole interval is below zero, so chance is an unlikely explanation.",
    "unclear": "The interval includes zero, so the difference may be chance.",
    "unmeasured": "There is no interval, so chance cannot be ruled out.",
}
_CHANGES = {
    "better": "higher",
    "worse": "lower",
    "unclear": "not clearly different",
    "unmeasured": "not comparable",
}
_LABELS = {
    "codes": "The labels come from codes. The figures measure agreement with those codes, not "
    "with a chart review or a registry.",
    "cohort": "The labels come from another cohort. The figures measure agreement with it.",
    "noisy": "The labels are noisy: a keyword rule made them. The figures measure agreement with "
    "that rule, not with a chart review or a registry.",
}
_SOURCES = {
    "noisy": "noisy labels that a keyword rule made",
    "codes": "labels from codes",
    "cohort": "labels from another cohort",
    "gold": "labels from a column of the cohort",
}


@dataclass(frozen=True)
class Verdict:
    outcome: str
    headline: str
    sentences: list[str]
    cautions: list[str]
    table: Table


def rival(view: View) -> Method | None:
    """The baseline to beat: the best in the chosen window, and circular only if all are."""
    return _best(view, [key for key in view.baselines if key[1] == view.chosen[1]])


def verdict(view: View) -> Verdict:
    baseline, cautions, table = rival(view), list(_cautions(view)), _table(view)
    sentences = [*_two_labels(view), _finds(view, view.chosen, "The model")]
    if baseline is None:
        return _alone(view, sentences, cautions, table)

    query, gain = _query(view, baseline), view.difference(baseline, "f1")
    outcome = _outcome(gain)
    headline = _HEADLINES[outcome].format(query=query)
    sentences += [
        _finds(view, baseline, f"The {query}"),
        f"On F1, which balances the two, the model scores {_f1(view, view.chosen)} and the query "
        f"{_f1(view, baseline)}: a difference of {in_words(gain, '+')}. {_CERTAINTY[outcome]}",
    ]
    if outcome != "unmeasured":
        precision, recall = (_CHANGES[_outcome(view.difference(baseline, m))] for m in COMPARED[:2])
        sentences.append(f"The model's precision is {precision}, and its recall is {recall}.")
    # Windows with another lead time answer another question.
    best = _best(view, [baseline, *([] if view.lead_windows else view.baselines)])
    if best and best != baseline:
        against_best = view.difference(best, "f1")
        sentences.append(
            f"The {_query(view, best)} does best in the window {best[1]}, with an F1 of "
            f"{_f1(view, best)}. Against that, the difference is {in_words(against_best, '+')}."
        )
        if outcome == "better" and _outcome(against_best) != "better":
            outcome = "unclear"
            headline += " in the same window, but not in the query's best window"
    if baseline[0] in view.circular:
        outcome = "unmeasured"
        headline = f"No fair comparison: the {query.removesuffix(' (circular)')} is circular"
    return Verdict(outcome, headline, sentences, cautions, table)


def _alone(view: View, sentences: list[str], cautions: list[str], table: Table) -> Verdict:
    """With no query to beat, the headline is the model's own result."""
    method, _, variant = view.chosen
    leads = {
        f"{days:,} day{'s' * (days != 1)}": view.metric((method, window, variant), "auroc")
        for window, days in sorted(view.lead_windows.items(), key=lambda each: each[1])
        if (method, window, variant) in view.models
    }
    if leads:
        ends = dict.fromkeys([next(iter(leads)), next(reversed(leads))])
        results = " and ".join(f"{number(leads[lead][0])} at a lead of {lead}" for lead in ends)
        headline = f"The model's AUROC is {results}"
        listed = "; ".join(f"{lead}, {in_words(auroc)}" for lead, auroc in leads.items())
        sentences[-1] = _finds(view, view.chosen, f"In the window {view.chosen[1]}, the model")
        sentences.append(f"AUROC by lead time, with a model trained for each: {listed}.")
    else:
        headline = sentences.pop().removesuffix(".")
        sentences.append(f"The model's AUROC is {in_words(view.metric(view.chosen, 'auroc'))}.")
    sentences.append("There is no code query to compare it with. Add one to the study's baselines.")
    outcome = "unclear" if _may_be_chance(view) else "unmeasured"
    return Verdict(outcome, headline, sentences, cautions, table)


def _two_labels(view: View) -> Iterator[str]:
    study = view.run.study
    if gold := study.gold_study:
        tested = "gold labels" if gold.label_kind == "gold" else _SOURCES[str(gold.label_kind)]
        yield (
            f"The model was trained on {_SOURCES[str(study.label_kind)]}, and tested on {tested}, "
            "in other people. The cases here are those of the gold cohort."
        )


def _may_be_chance(view: View) -> bool:
    return bool(view.metric(view.chosen, "auroc")[1] <= 0.5)


def _best(view: View, baselines: list[Method]) -> Method | None:
    def merit(key: Method) -> tuple[bool, float]:
        f1 = view.metric(key, "f1")[0]
        return key[0] not in view.circular, 0 if math.isnan(f1) else f1

    return max(baselines, key=merit, default=None)


def _outcome(difference: Interval) -> str:
    if any(map(math.isnan, difference)):
        return "unmeasured"
    return "better" if difference[1] > 0 else "worse" if difference[2] < 0 else "unclear"


def _query(view: View, baseline: Method) -> str:
    return (
        name if (name := view.name(baseline[0])).startswith("ICD") else name[0].lower() + name[1:]
    )


def _f1(view: View, key: Method) -> str:
    return number(view.metric(key, "f1")[0])


def _finds(view: View, key: Method, subject: str) -> str:
    precision, recall = view.metric(key, "precision")[0], view.metric(key, "recall")[0]
    if math.isnan(precision):
        return f"{subject} flags no one."
    return (
        f"{subject} finds {percent(recall)} of the cases, and {percent(precision)} of those it "
        "flags are cases."
    )


def _table(view: View) -> Table:
    def cells(key: Method) -> list[Interval]:
        return [view.metric(key, metric) for metric in COMPARED]

    method, window, variant = view.chosen
    rows = [Row(f"Model: {view.name(method, variant)}", [*map(estimate, cells(view.chosen))])]
    for key in view.baselines:
        if key[1] == window:
            gains = [estimate(view.difference(key, metric), "+") for metric in COMPARED]
            rows.append(Row(view.name(key[0]), [*map(estimate, cells(key))]))
            rows.append(Row(f"Model minus {_query(view, key)}", gains, marked=True))
    return Table([f"Window {window}", *(METRIC_NAMES[metric] for metric in COMPARED)], rows)


def _cautions(view: View) -> Iterator[str]:
    if _may_be_chance(view):
        yield (
            "The model is not clearly better than chance: its AUROC is "
            f"{in_words(view.metric(view.chosen, 'auroc'))}, and chance gives 0.5."
        )
    source = (view.run.provenance.get("cdm_source") or "").casefold()
    if any(word in source for word in ("synthe", "synpuf", "eunomia")):
        yield (
            "The data are synthetic. These figures show that the software works, not that a "
            "phenotype is valid."
        )
    for name in sorted(view.circular):
        yield (
            f"{view.query(name)} is circular: it shares codes with the label, so it is partly "
            "measured against itself."
        )
    for kind in view.metrics["label_kind"].unique():
        if kind in _LABELS:
            yield _LABELS[kind]
    if view.metrics["in_sample"].any():
        yield (
            "The figures are in-sample: controls were sampled and carry no weights, so precision, "
            "F1, AUPRC and calibration do not hold for the population."
        )
    if view.entries.query("reported and label")["person_id"].nunique() < FEW_CASES:
        yield "Few cases were measured, so the figures are rough and the intervals too narrow."
    if any(f.topic == "leakage" and f.level == "warning" for f in view.run.findings):
        yield "The run warns of possible leakage. Read the findings before relying on the model."
