"""What the commands print of a publication."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from omopfeat.cli.command import Output
from omopfeat.cli.printing import attrition_lines, finding_lines, is_missing, table
from omopfeat.errors import PublicationRefusedError

if TYPE_CHECKING:
    import pandas as pd

    from omopfeat.results.publishing import Publication

SHOWN_PEOPLE = 20


def publication_output(result: "Publication", force: bool = False) -> Output:
    """A dry run ends with the code that the real one would."""
    parts: list[Any] = [] if result.attrition is None else [*attrition_lines(result.attrition), ""]
    if result.drift is not None:
        headers = ["Domain", ">Features", ">In no entry", ">Per entry"]
        parts.append(table(headers, result.drift.itertuples(index=False)))
    parts += [*finding_lines(result.findings), *publication_lines(result)]
    is_refused = result.status == "dry_run" and result.objections and not force
    code = PublicationRefusedError.exit_code if is_refused else 0
    return Output(publication_data(result), parts, code)


def publication_data(result: "Publication") -> dict[str, Any]:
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


def publication_lines(result: "Publication") -> Iterator[str]:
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


def history_output(history: "pd.DataFrame") -> Output:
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
    return f"{record['action']}{'' if is_missing(record['overridden']) else ' (forced)'}"


def _source(record: dict[str, Any]) -> str:
    run = "" if is_missing(record.get("run_id")) else f"run {record['run_id']}, "
    return f"{record['method']} ({run}window {record['window']})"
