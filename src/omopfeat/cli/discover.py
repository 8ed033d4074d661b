"""The commands that find patterns in notes, and show where they occur."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import Limit, Out, StudyFile, argument, option
from omopfeat.cli.printing import attrition_lines, finding_lines, table

if TYPE_CHECKING:
    import pandas as pd

    from omopfeat.results.discoveries import Discovered

SHOWN = {"ngram": 10, "regex": 5, "numeric": 5}


def discover(study: StudyFile, warehouse: "omopfeat.Warehouse", out: Out = None) -> Output:
    """Find the phrases and codes that go with a study's outcome."""
    return discovery_output(omopfeat.discover(omopfeat.Study.from_file(study), warehouse, out), out)


def discovery_output(result: "Discovered", out: Path | None) -> Output:
    patterns = result.patterns.drop_duplicates("profile")
    top = patterns[patterns.groupby("kind").cumcount() < patterns["kind"].map(SHOWN)]
    codes = result.codes.head(10)
    parts: list[Any] = [*attrition_lines(result.attrition), ""]
    counts = [">People"] if result.cases is None else [">Cases", ">Controls"]
    headers = [*counts, ">Effect", ">p", "Passes"]
    if len(top):
        title = f"The best of {result.tests:,} tests in {result.notes:,} notes"
        parts.append(table(["Pattern", *headers], _rows(top, "pattern"), title))
    if len(codes):
        title = f"The best of {len(result.codes):,} codes"
        parts.append(table(["Code", *headers], _rows(codes, "name"), title))
    if len(result.prediction):
        shown = result.prediction[["annotations", "induction", "model", "auc"]]
        rows = shown.itertuples(index=False)
        parts.append(table(["Annotations", "Induction", "Model", ">AUC"], rows, "Out of bag"))
    parts += [*finding_lines(result.findings), f"Stored as discovery {result.discovery_id}."]
    if out:
        parts.append(f"Wrote patterns.csv, codes.csv, prediction.csv and report.html to {out}.")
    names = ("discovery_id", "people", "cases", "notes", "tests", "prediction", "attrition")
    data = {name: getattr(result, name) for name in (*names, "findings")}
    return Output(data | {"patterns": top, "codes": codes, "out": out}, parts)


def _rows(found: "pd.DataFrame", name: str) -> Iterator[list[Any]]:
    for row in found.to_dict("records"):
        effects = {"log OR": row["log_odds_ratio"], "AUC": row["auc"], "rho": row["rho"]}
        effect = [f"{label} {value:.2f}" for label, value in effects.items() if value == value]
        counts = [row["people"]] if row["cases"] is None else [row["cases"], row["controls"]]
        passes = [rule for rule in ("FWER", "FDR") if row[f"passes_{rule.lower()}"]]
        yield [row[name], *counts, "".join(effect), f"{row['p_value']:.1e}", ", ".join(passes)]


def matches(
    study: StudyFile,
    pattern: Annotated[str, argument("PATTERN", "As patterns.csv writes it.")],
    warehouse: "omopfeat.Warehouse",
    out: Out = None,
    limit: Limit = 20,
    context: Annotated[int, option("N", "Characters to show on each side.")] = 60,
) -> Output:
    """Show a pattern's matches in context, as patient text."""
    settings = omopfeat.Study.from_file(study)
    found = omopfeat.matches(settings, pattern, warehouse, out, context=context)
    shown, people = found.head(limit), found["person_id"].nunique()
    rows = [
        (
            str(row.person_id),
            row.outcome,
            str(row.note_id),
            " ".join(f"{row.before}[{row.match}]{row.after}".split()),
        )
        for row in shown.itertuples()
    ]
    parts: list[Any] = [table([">Person", ">Outcome", ">Note", "Text"], rows)] if rows else []
    parts.append(f"{len(found):,} matches in the notes of {people:,} people.")
    if out:
        parts.append(f"Wrote them all to matches.csv in {out}.")
    return Output({"count": len(found), "people": people, "matches": shown, "out": out}, parts)
