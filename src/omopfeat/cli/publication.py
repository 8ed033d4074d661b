"""What the commands print of a publication and of a validation."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from omopfeat.cli.command import Output
from omopfeat.cli.printing import cell, finding_lines, table
from omopfeat.cli.summary import attrition_lines, metrics_by_window
from omopfeat.errors import PublicationRefusedError
from omopfeat.results.publishing import Publication
from omopfeat.workflows.validate import Validation

SHOWN_PEOPLE = 20
SHOWN_FEATURES = 10


def publication_output(result: Publication, force: bool = False) -> Output:
    """A dry run ends with the code that the real one would."""
    parts: list[Any] = [] if result.attrition is None else [*attrition_lines(result.attrition), ""]
    if result.drift is not None:
        headers = ["Domain", ">Features", ">In no entry", ">Per entry"]
        parts.append(table(headers, result.drift.itertuples(index=False)))
    parts += [*finding_lines(result.findings), *publication_lines(result)]
    is_refused = result.status == "dry_run" and result.objections and not force
    code = PublicationRefusedError.exit_code if is_refused else 0
    return Output(publication_data(result), parts, code)


def publication_data(result: Publication) -> dict[str, Any]:
    """Logs outlive their jobs, so people's ids are given only where a dry run asks for them."""
    return {
        "cohort_id": result.cohort_id,
        "status": result.status,
        **result.record,
        **({"entered": 0, "exited": 0} if result.status == "unchanged" else {}),
        "objections": result.objections,
        "drift": result.drift,
        "attrition": result.attrition,
        "findings": result.findings,
        **({"changes": result.changes} if result.status == "dry_run" else {}),
    }


def publication_lines(result: Publication) -> Iterator[str]:
    record, name = result.record, f"cohort {result.cohort_id}"
    tables = " and ".join(filter(None, ["omopfeat_cohort", record["cohort_table"]]))
    people = f"{record['people']:,} people"
    moves = f"{record['entered']:,} enter, {record['exited']:,} leave"
    yield f"{_source(record)} flags {record['flagged']:,} of {record['entries']:,} entries."
    if result.status == "unchanged":
        yield f"Nothing changed: {name} stays at version {record['version']}, with {people}."
    elif result.status == "dry_run":
        yield f"Dry run: {name} would have {people} ({moves}). Nothing was written."
        for change, ids in result.changes.groupby("change")["subject_id"]:
            more = f" and {len(ids) - SHOWN_PEOPLE:,} more (see --json)" * (len(ids) > SHOWN_PEOPLE)
            yield f"  {change}: {', '.join(map(str, ids[:SHOWN_PEOPLE]))}{more}"
    else:
        restored = f", with the rows of version {record['rows_version']}"
        yield (
            f"Published {name} to {tables} as version {record['version']}"
            f"{restored * (result.status == 'rolled_back')}: {people} ({moves})."
        )
    for objection in result.objections:
        yield f"{'Needs --force' if result.status == 'dry_run' else 'Forced'}: {objection}"


def history_output(history: pd.DataFrame) -> Output:
    headers = [">Cohort", ">Version", "Date (UTC)", "Action", "Study", "By", ">People", ">+", ">-"]
    rows = [
        (
            str(row["cohort_definition_id"]),
            f"{'* ' * row['current']}{row['version']}",
            f"{row['published_at']:%Y-%m-%d %H:%M}",
            _action(row),
            row["study"],
            _source(row),
            *(row[count] for count in ("people", "entered", "exited")),
        )
        for row in history.to_dict("records")
    ]
    parts = [table(headers, rows), "* In force."] if rows else ["No cohort is published here."]
    return Output(history, parts)


def _action(record: dict[str, Any]) -> str:
    if record["action"] == "rollback":
        return f"rollback to {record['rows_version']}"
    return f"{record['action']}{'' if pd.isna(record['overridden']) else ' (forced)'}"


def _source(record: dict[str, Any]) -> str:
    run = "" if pd.isna(record.get("run_id")) else f" of run {record['run_id']}"
    return f"{record['method']} {record['window']}{run}"


def validation_output(result: Validation, out: Path | None) -> Output:
    rows, missing = result.predictions, result.missing
    titles = {
        "all": f"Here: {len(rows):,} entries, {rows['label'].sum():,} cases",
        "test": "Before and after recalibration, on entries held out from it",
    }
    shown = {titles[name]: part for name, part in result.metrics.groupby("split")}
    shown["The model's own test set"] = result.original_metrics.assign(circular=False)
    parts: list[Any] = [*attrition_lines(result.attrition), ""]
    parts += [metrics_by_window(m, list(m["window"].unique()), title) for title, m in shown.items()]
    parts += [
        f"Cases are {result.observed_rate:.1%} of the entries, and the model expects "
        f"{result.predicted_rate:.1%}.",
        f"{len(missing):,} of the model's {len(result.features):,} features appear in no entry.",
        *(f"  {row.domain}: {cell(row.name)}" for row in missing[:SHOWN_FEATURES].itertuples()),
        *(["  and more: see --json or --out"] if len(missing) > SHOWN_FEATURES else []),
        *finding_lines(result.findings),
        *([f"Files are in {out}."] if out else []),
    ]
    data = {
        "entries": len(rows),
        "cases": rows["label"].sum(),
        "metrics": result.metrics,
        "original_metrics": result.original_metrics,
        "observed_rate": result.observed_rate,
        "predicted_rate": result.predicted_rate,
        "features": len(result.features),
        "missing_features": missing.drop(columns="entries"),
        "attrition": result.attrition,
        "findings": result.findings,
        "out": out,
    }
    return Output(data, parts)
