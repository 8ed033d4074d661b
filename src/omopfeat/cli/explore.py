"""The commands that look at a database before a study."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import omopfeat
from omopfeat.cli.command import Output
from omopfeat.cli.options import (
    Exact,
    Limit,
    ReplaceFile,
    argument,
    option,
    read_study,
)
from omopfeat.cli.printing import attrition_lines, cell, finding_lines, is_missing, table
from omopfeat.errors import InputError

if TYPE_CHECKING:
    from omopfeat.workflows.check import Check, StudyCheck

CODINGS_SHOWN = 10


def check(
    warehouse: "omopfeat.Warehouse",
    study: Annotated[Path | None, argument("STUDY", "A study to try on it.")] = None,
    exact: Exact = False,
) -> Output:
    """Say what this database can and cannot support."""
    result = omopfeat.check(warehouse, read_study(study), exact=exact)
    fails = result.study and result.study.problem
    return Output(result, list(_check_parts(result)), InputError.exit_code if fails else 0)


def concepts(
    text: Annotated[list[str], argument("TEXT", "Words, a code or an id.")],
    warehouse: "omopfeat.Warehouse",
    limit: Limit = 25,
    exact: Exact = False,
) -> Output:
    """Search names and codes, with counts of people."""
    found = omopfeat.concepts(" ".join(text), warehouse, limit=limit, exact=exact)
    rows = [
        (
            str(row.concept_id),
            row.name,
            *(("source value", value) if isinstance(value, str) else (row.vocabulary_id, row.code)),
            row.standard,
            row.domain,
            row.people,
            row.records,
        )
        for row, value in zip(found.rows.itertuples(), found.rows["source_value"], strict=True)
    ]
    headers = [">Id", "Name", "Vocabulary", "Code", "Standard", "Domain", ">People", ">Records"]
    parts = [
        table(headers, rows),
        f"{len(rows):,} of {found.matches:,} matches. Counts are of {found.basis}.",
    ]
    nothing = [f"Nothing matches, in the vocabulary or the records of {found.basis}."]
    return Output(found, [*(parts if rows else nothing), *finding_lines(found.findings)])


def init(
    warehouse: "omopfeat.Warehouse",
    out: Annotated[Path, option("FILE", "The study file to write.")] = Path("study.toml"),
    phenotype: Annotated[
        str | None, option("TEXT", "A condition's name, code or concept id.")
    ] = None,
    exact: Exact = False,
    replace: ReplaceFile = False,
) -> Output:
    """Write a starter study for this database."""
    made = omopfeat.init(warehouse, out, phenotype=phenotype, exact=exact, replace=replace)
    results = "" if made.can_store_results else " --results-db results.duckdb"
    parts = [
        f"Wrote {made.path}: {made.phenotype}, with {made.cases:,} cases among "
        f"{made.entries:,} people.",
        *finding_lines(made.findings),
        "Review its code sets. Then, on the same database: "
        f"omopfeat run {shlex.quote(str(made.path))} --out out{results}",
    ]
    return Output({key: value for key, value in vars(made).items() if key != "study"}, parts)


def keywords(
    terms: Annotated[list[str], argument("TERM", "Names in quotes, or concept ids.")],
    warehouse: "omopfeat.Warehouse",
    name: Annotated[str, option("NAME", "The name of the code set.")] = "keywords",
    domains: Annotated[
        list[str] | None,
        typer.Option("--domain", metavar="NAME", help="Keep this domain alone. Repeatable."),
    ] = None,
) -> Output:
    """Expand a name or seed concepts into a code set to edit."""
    from omopfeat.workflows.keywords import code_set_text

    parsed = [int(term) if term.strip().isdecimal() and len(term) < 30 else term for term in terms]
    found = omopfeat.keywords(parsed, warehouse, domains=domains or ())
    return Output(found, [code_set_text(found, name)])


def _check_parts(result: "Check") -> Iterator[Any]:
    def percent(share: Any) -> str:
        return "-" if is_missing(share) else f"{share:.1%}"

    yield f"Schema: {result.cdm_schema}"
    yield f"CDM version: {result.cdm_version}"
    yield f"Vocabulary: {result.vocabulary_version or 'version not stated'}"
    yield f"ICD vocabularies: {', '.join(result.icd['vocabularies']) or 'none'}"
    yield f"Results can be stored: {cell(result.can_store_results)}\n"
    sizes = [
        (row.table, ("about " if row.estimated else "") + cell(row.rows), row.status)
        for row in result.tables.itertuples()
    ]
    yield table(["Table", ">Rows", "Status"], sizes)
    shares = [
        (row.domain, row.records, percent(row.unmapped), percent(row.with_range), row.basis)
        for row in result.domains.itertuples()
    ]
    yield table(["Domain", ">Records", ">Unmapped", ">With a range", "Counted in"], shares)
    if result.study:
        yield from _study_parts(result.study)
    yield from finding_lines(result.findings)
    if result.study and result.study.problem:
        yield f"The study cannot run. {result.study.problem}"


def _study_parts(study: "StudyCheck") -> Iterator[Any]:
    for name, codes in study.codes.groupby("code_set") if study.codes is not None else ():
        shown = codes.head(CODINGS_SHOWN).drop(columns="code_set").astype({"concept_id": "str"})
        yield table(
            ["Domain", ">Concept", "Name", "Source value", "Found by", ">Records"],
            shown.itertuples(index=False),
            f"Code set {name}: {len(shown):,} of {len(codes):,} codings",
        )
    if study.attrition is not None:
        yield from attrition_lines(study.attrition)
        cases = "" if study.cases is None else f", {study.cases:,} of them cases"
        yield f"{study.entries:,} entries{cases}.\n"
