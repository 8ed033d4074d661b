"""`init`: a starter study that runs on this database as it is."""

import json
import os
import re
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from omopfeat.cdm import diagnosis, profile, vocabulary
from omopfeat.cdm.catalog import Column, Table
from omopfeat.cdm.concepts import FIRST_LOCAL_CONCEPT
from omopfeat.cdm.phenotypes import Phenotype, choose_phenotype
from omopfeat.cdm.profile import Sample
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.evaluation.splits import Outcome, split
from omopfeat.files.private import private_file
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.domains import DOMAINS
from omopfeat.study.training import Training
from omopfeat.warehouse import Sql, Warehouse, identifier
from omopfeat.workflows.cohort import read_cohort

SPLITS = ((0.2, 5), (0.25, 3), (0.34, 2))
"""Test fractions and folds, from the usual ones to those for the fewest people."""
FEW_PEOPLE = 30

STUDY = """\
# A starter study: it learns to recognise a phenotype from the rest of a person's record.
# That makes it a classifier, not a forecast. Its label is a recorded code, not a chart review.
name = {name}

[cohort]  # cases and non-cases alike, each indexed on the last day of their {anchor}
sql = {sql}

[label]  # a case has the code at any time; these records are never features
codes = "phenotype"
window = [-inf, inf]

[windows]  # days from the index date
all = [-inf, inf]

[codes.phenotype]  # review this: `omopfeat concepts` finds more codes to add
{codes}  # {title}
{giveaways}
[features]
min_prevalence = 0.01
{features}
[training]
models = ["lasso", "xgb"]  # also: "rf", "gbm"
"""
GIVEAWAYS = "[codes.giveaways]  # concepts that mention the phenotype, and would leak the label"
SHARED_VOCABULARIES = ("SNOMED", "LOINC", "RxNorm")


@dataclass(frozen=True, eq=False)
class Starter:
    """The study that was written, and the size of its cohort."""

    path: Path
    study: Study
    phenotype: str
    entries: int
    cases: int
    can_store_results: bool
    findings: list[Finding]


def init(
    warehouse: Warehouse,
    out: str | os.PathLike[str] = "study.toml",
    *,
    phenotype: str | None = None,
    exact: bool = False,
    replace: bool = False,
) -> Starter:
    """Write a commented study, after checking that its cohort is large enough to train on.

    `phenotype` is a condition's name, code or concept id. In a large CDM the cohort is a sample
    of people, unless `exact` is set.
    """
    path = Path(out).expanduser()
    if path.is_dir() or (os.path.lexists(path) and not replace):
        raise InputError(f"{path} exists. Name another file with --out, or add --replace.")
    with warehouse.database.reading() as session, step("Designing the study"):
        cdm = profile.ReadableCdm(session, warehouse)
        sample = profile.sample_people(cdm, exact)
        chosen = choose_phenotype(cdm, sample, phenotype)
        text = _draft(cdm, sample, chosen)
        outcome = read_cohort(Cdm(session, warehouse), Study.from_dict(tomllib.loads(text))).outcome
    text += _split_settings(outcome, chosen, sample)
    entries, cases = len(outcome.y), int(outcome.y.sum())
    findings = []
    if sample.step > 1:
        message = f"The cohort is {sample}. A comment in [cohort] says how to use everyone."
        findings.append(Finding("note", "cohort", message))
    if min(cases, entries - cases) < FEW_PEOPLE:
        message = "With so few cases or non-cases, a run shows that the pipeline works, no more."
        findings.append(Finding("warning", "cohort", message))
    can_store = profile.can_store_results(warehouse)
    with private_file(path) as draft:
        draft.write_text(text, "utf-8")
    return Starter(path, Study.from_file(path), chosen.name, entries, cases, can_store, findings)


def _draft(cdm: Cdm, sample: Sample, chosen: Phenotype) -> str:
    anchor, sql = _last_days(cdm, sample)
    codes = f"concepts = [{chosen.concept_id}]"
    if chosen.source:
        codes = f"source = {{ {chosen.source[0]} = [{_quoted(chosen.source[1])}] }}"
    features, giveaways = "", ""
    if chosen.giveaways:
        giveaways = _giveaways(cdm, chosen.giveaways)
        features += 'exclude = ["giveaways"]\n'
    coverage = diagnosis.range_coverage(profile.count_records(cdm, DOMAINS["measurement"], sample))
    if coverage is not None and coverage < diagnosis.FEW_RANGES:
        features += 'fallback_ranges = "percentile"  # most lab results here have no range\n'
    return STUDY.format(
        name=_quoted(re.sub(r"\W+", "-", chosen.name.lower()).strip("-")[:60] or "starter"),
        title=_quoted(chosen.name)[1:-1],
        anchor=anchor,
        sql=f"'''\n{sql}\n'''" if "'''" not in sql else _quoted(sql),
        codes=codes,
        giveaways=giveaways,
        features=features,
    )


def _giveaways(cdm: Cdm, concept_ids: list[int]) -> str:
    """One named concept a line. A local id is another in the next load, so its code stands in."""
    known = vocabulary.describe(cdm, concept_ids).reindex(concept_ids).fillna("")
    lists: dict[str, str] = defaultdict(str)
    for concept_id, row in zip(concept_ids, known.to_dict("records"), strict=True):
        key, item = "concepts", str(concept_id)
        is_coded = row["vocabulary_id"] in SHARED_VOCABULARIES and row["concept_code"]
        if concept_id >= FIRST_LOCAL_CONCEPT and is_coded:
            key, item = f"source.{row['vocabulary_id']}", _quoted(row["concept_code"])
        lists[key] += f"  {item},  # {_quoted(row['name'])[1:-1] or 'not in the vocabulary'}\n"
    return f"\n{GIVEAWAYS}\n" + "".join(f"{key} = [\n{lines}]\n" for key, lines in lists.items())


def _last_days(cdm: Cdm, sample: Sample) -> tuple[str, str]:
    """What dates each person, in words and as SQL. It never depends on the label."""
    choices = {
        "observation": {"observation_period": "observation_period_end_date"},
        "record": {domain.table: domain.date for domain in cdm.domains()},
    }
    periods = cdm.find("observation_period")
    anchor = "observation" if periods and profile.count_rows(cdm, periods)[0] else "record"
    sources = [_source(cdm.require(name, "init"), date) for name, date in choices[anchor].items()]
    query = cdm.query("search/last_days.sql", sources=sources, step=sample.step)
    return anchor, cdm.session.text(query)


def _source(table: Table, date: str) -> tuple[Sql, Sql, Column]:
    """A table, and its columns of people and dates, as the study's own SQL has to name them."""
    name: Sql = identifier(table.schema, table.table)
    # DuckDB finds a schema ambiguous if the file has the same name.
    is_ambiguous = table.name.lower().startswith(identifier(table.schema, table.schema).lower())
    day = table.columns.get(date) or table.columns.get(f"{date}time")
    if not day or "person_id" not in table.columns:
        raise InputError(f"The table {table} needs person_id and {date}. Is it an OMOP table?")
    if is_ambiguous or "." in table.schema:  # or Spark's schema is in another catalog
        name = table.name
    return name, table.columns["person_id"].name, day


def _split_settings(outcome: Outcome, chosen: Phenotype, sample: Sample) -> str:
    for fraction, folds in SPLITS:
        try:
            split(outcome, Training(test_fraction=fraction, folds=folds))
        except InputError:
            continue
        return f"test_fraction = {fraction}\nfolds = {folds}\n"
    raise InputError(
        f"{outcome.y.sum():,} of {len(outcome.y):,} people have {chosen.name!r}, and a model needs "
        "at least three cases and three non-cases. Name another condition with --phenotype"
        + (", or add --exact." if sample.step > 1 else ".")
    )


def _quoted(text: str) -> str:
    """A TOML string. JSON's escapes are TOML's, which also forbids DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
