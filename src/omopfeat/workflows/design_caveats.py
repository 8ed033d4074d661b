"""What a study's own settings mean for the reading of its models."""

from collections.abc import Iterator

from omopfeat.findings import Finding
from omopfeat.study import Study


def design_findings(study: Study) -> list[Finding]:
    findings = [*_sampling_findings(study), *_label_findings(study)]
    if gold_study := study.gold_study:
        findings += _label_findings(gold_study)
    return list(dict.fromkeys(findings))


def _sampling_findings(study: Study) -> Iterator[Finding]:
    cohort = study.cohort
    if cohort.keywords and not study.gold:
        yield Finding(
            "warning",
            "cohort",
            "The labels are noisy: the metrics say how well a model finds people with keywords, "
            "not people with the phenotype. Test on trusted labels with [gold].",
        )
    if cohort.cases and (late := _reaching_diagnosis(study)):
        yield Finding(
            "warning",
            "leakage",
            f"These feature windows reach the day of diagnosis: {', '.join(late)}. Their models "
            "are classifiers, not forecasts.",
        )
    if max(study.lead_times, default=0) > max(cohort.observed_before or 0, 1):
        yield Finding(
            "note",
            "cohort",
            f"The longest lead time is {max(study.lead_times):,} days, and less history than that "
            "is required, so some entries may have no record in its window. cohort.observed_before "
            "leaves them out.",
        )


def _reaching_diagnosis(study: Study) -> list[str]:
    """Windows count from each entry, which is a note's day if notes are the samples."""
    latest = 0.0
    if samples := study.notes.samples:
        latest = samples.window[1]
        if samples.before == study.cohort.cases:
            latest = min(latest, -1)
    return [name for name, (_, end) in study.windows.items() if latest + end >= 0]


def _label_findings(study: Study) -> list[Finding]:
    if not study.label or not study.label.window:
        return []
    messages = []
    first, last = study.label.window
    if names := [n for n, (start, end) in study.windows.items() if start <= last and first <= end]:
        messages.append(
            f"These feature windows overlap the label's: {', '.join(names)}. Their models are "
            "classifiers, not forecasts."
        )
    if names := [name for name, (start, _) in study.windows.items() if start > last]:
        messages.append(
            f"These feature windows come after the label's: {', '.join(names)}. Their models are "
            "classifiers, not forecasts."
        )
    if study.label.keep_events:
        messages.append("label.keep_events is set: the events that define the label are features.")
    if study.label.table and not study.features.exclude:
        messages.append(
            "The label comes from a cohort table, so the events that define it are unknown and "
            "may be features. Name them in features.exclude."
        )
    return [Finding("warning", "leakage", message) for message in messages]
