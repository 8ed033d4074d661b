"""`review export` and `review import`: charts to review, and estimates from the verdicts."""

import datetime
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cdm.people import given_people, to_frame
from omopfeat.cohorts.entries import KEY
from omopfeat.errors import InputError
from omopfeat.evaluation.sampled import draw_sample, estimate
from omopfeat.files.spreadsheet import check_destination, write_sheet
from omopfeat.files.verdicts import SPELLINGS
from omopfeat.findings import Finding
from omopfeat.models.contributions import strongest
from omopfeat.progress import step
from omopfeat.results.reviews import store_review
from omopfeat.results.store import writing
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.model import ModelName, load_model
from omopfeat.workflows.scored_population import Timing
from omopfeat.workflows.scoring import Scorer
from omopfeat.workflows.unseen import find_unseen
from omopfeat.workflows.verdicts import gather

File = str | os.PathLike[str]

FEATURES = 5
SIZES = range(2, 10_001)


@dataclass(frozen=True, eq=False)
class ReviewSample:
    """`sheet` is what the file holds. docs/chart-review.md describes the tables."""

    review_id: int
    population: str
    sheet: pd.DataFrame
    strata: pd.DataFrame
    attrition: pd.DataFrame
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Review:
    """What the verdicts say of the people whom the sample was drawn from."""

    review_id: int
    population: str
    metrics: pd.DataFrame
    strata: pd.DataFrame
    verdicts: pd.DataFrame
    findings: list[Finding]


def export_review(
    model: ModelName,
    warehouse: Warehouse,
    out: File,
    *,
    size: int = 200,
    blinded: bool = False,
    unlabelled: bool = False,
    population: Study | None = None,
    as_of: datetime.date | None = None,
    index: str = "entry",
    seed: int = 1,
    replace: bool = False,
) -> ReviewSample:
    """Write a CSV or XLSX sheet of people whom the model was not trained on, stratified by score.

    `unlabelled` also leaves out those whom its run was tested on.
    """
    path, timing = Path(out), Timing(as_of, index)
    if size not in SIZES:
        raise InputError(f"--size is {size}, and must be from {SIZES[0]} to {SIZES[-1]:,}.")
    check_destination(path, replace)
    loaded = load_model(model, warehouse)
    with open_for_scoring(warehouse, timing.as_of) as cdm:
        scorer = Scorer(cdm, loaded, icd=population.icd if population else None)
        unseen = find_unseen(scorer, loaded, population, timing, seed)
        entries, threshold = unseen.entries, scorer.model.threshold
        is_labelled = entries.rows["label"].notna()
        if unlabelled:
            if is_labelled.all():
                raise InputError(f"All of {unseen.population} has labels. Remove --unlabelled.")
            entries = entries.without(is_labelled, "The person has a label")
        probabilities, _ = scorer.score(entries.rows[KEY])
        findings = list(cdm.findings)
        # A stream of its own, as the seed's first one chose each person's entry.
        drawn = draw_sample(probabilities, threshold, size, np.random.default_rng([seed, 1]))
        scored = entries.rows[KEY].assign(probability=probabilities)
        sample = scored.iloc[drawn.pop("row")].reset_index(drop=True).join(drawn)
        sheet = _sheet(scorer, sample, blinded)

    trained_on = None if unseen.trained is None else len(unseen.trained)
    name = f"{unseen.population}{', without labels' * unlabelled}"
    about = {
        "created_at": pd.Timestamp.now("UTC").tz_localize(None).floor("s"),
        "run_id": loaded.run_id,
        "model_digest": loaded.digest,
        "population": name,
        "threshold": threshold,
        "seed": seed,
        "blinded": blinded,
        "trained_on": trained_on,
    }
    # The file is written inside the transaction, so that a failure leaves no review behind.
    with writing(warehouse) as store:
        review_id, items = store_review(store, about, sample)
        sheet.insert(0, "item", items)
        check_destination(path, replace)
        write_sheet(sheet, path, ("person_id", "record_number"), {"verdict": list(SPELLINGS)})
    findings += _scope(trained_on, len(entries))
    return ReviewSample(
        review_id, name, sheet, _strata(sample), entries.attrition_table(), findings
    )


def _sheet(scorer: Scorer, sample: pd.DataFrame, blinded: bool) -> pd.DataFrame:
    people = sample["person_id"]
    numbers = to_frame(scorer.cdm.fetch("review/record_numbers.sql", given_people(people)))
    sheet = sample[["person_id"]].assign(
        record_number=numbers.set_index("person_id")["record_number"].reindex(people).array,
        index_date=sample["index_date"],
        verdict=None,
        comment=None,
    )
    if sheet["record_number"].isna().all():
        sheet = sheet.drop(columns="record_number")
    # Even unsigned and in any order, the features would show a reviewer what the model thinks.
    if blinded:
        return sheet
    rows = sample[KEY].sort_values(KEY)
    batches = scorer.batches(rows.reset_index(drop=True))
    X = sparse.vstack([batch.X for batch in batches], format="csr")
    with step("Finding each person's strongest features"):
        top = strongest(scorer.model, X, FEATURES)
    words = np.full((len(rows), FEATURES), None)
    for place, (row, name, change) in zip(top.groupby("row").cumcount(), top.values, strict=True):
        way = "raises" if change > 0 else "lowers"
        words[rows.index[row], place] = f"{name} ({way} the score, {change:+.2f})"
    return sheet.assign(
        score=sample["probability"].round(4),
        flagged=np.where(sample["flagged"], "yes", "no"),
        **{f"feature_{place + 1}": words[:, place] for place in range(FEATURES)},
    )


def import_review(
    sheets: File | Sequence[File],
    warehouse: Warehouse,
    *,
    disagreements: str = "refuse",
    labels: File | None = None,
    replace: bool = False,
) -> Review:
    """Estimate the model's precision and recall from filled-in sheets, one for each reviewer.

    `labels` names a file to write the verdicts to, as a study's cohort.
    """
    paths = [Path(sheets)] if isinstance(sheets, str | os.PathLike) else list(map(Path, sheets))
    if labels is not None:
        if Path(labels).resolve() in [path.resolve() for path in paths]:
            raise InputError(f"{labels} is a sheet of verdicts. Choose another name for --labels.")
        check_destination(Path(labels), replace)
    review_id, about, sample, findings = gather(paths, warehouse, disagreements)
    verdict = sample["verdict"]
    if not verdict.isin(["yes", "no"]).any():
        raise InputError("No row has the verdict yes or no. Fill in the column verdict, and save.")

    strata = _strata(sample)
    counts = pd.crosstab(sample["stratum"], verdict.fillna("blank"))
    strata = strata.join(counts.reindex(columns=[*SPELLINGS, "blank"], fill_value=0), on="stratum")
    yes, no, unsure = (strata[name] for name in SPELLINGS)
    metrics = estimate(strata.assign(judged=yes + no, cases=yes))
    for name, cases in (("if_unsure_yes", yes + unsure), ("if_unsure_no", yes)):
        metrics[name] = estimate(strata.assign(judged=yes + no + unsure, cases=cases))["value"]
    strata["weight"] = strata["people"] / (yes + no).where(yes + no > 0)
    findings += [*_scope(about["trained_on"], strata["people"].sum()), *_gaps(strata)]

    if labels is not None:
        judged = sample[verdict.isin(["yes", "no"])].sort_values(KEY)
        table = judged[KEY].astype({"person_id": "str"})
        write_sheet(table.assign(label=judged["verdict"]), Path(labels))
        message = (
            "The labels are a sample stratified by score, and have no weights. A study's metrics "
            "and probabilities from them describe that sample, and not the population."
        )
        findings.append(Finding("note", "cohort", message))
    verdicts = sample.drop(columns="stratum_size").reset_index()
    return Review(review_id, about["population"], metrics, strata, verdicts, findings)


def _strata(sample: pd.DataFrame) -> pd.DataFrame:
    return sample.groupby("stratum", as_index=False).agg(
        flagged=("flagged", "first"),
        lowest_score=("probability", "min"),
        highest_score=("probability", "max"),
        people=("stratum_size", "first"),
        sampled=("flagged", "size"),
    )


def _scope(trained_on: int | None, people: int) -> Iterator[Finding]:
    if pd.notna(trained_on) and trained_on:
        message = (
            f"The review describes {people:,} people, and not the {{count}} whom the model was "
            "trained on. Where cases are commoner among those, as after training on noisy labels "
            "or cases and controls, the whole population's prevalence and precision are higher."
        )
        yield Finding("note", "cohort", message, int(trained_on))


def _gaps(strata: pd.DataFrame) -> Iterator[Finding]:
    if left_out := int(strata["unsure"].sum() + strata["blank"].sum()):
        message = (
            "{count} charts are unsure, blank or missing. The estimates take them to be like the "
            "judged charts of their stratum."
        )
        yield Finding("warning", "data", message, left_out)
    if empty := strata.loc[strata["weight"].isna(), "stratum"].tolist():
        message = (
            f"These strata have no yes or no: {', '.join(map(str, empty))}. The estimates that "
            "need them are null. Review more charts."
        )
        yield Finding("warning", "data", message)
