"""`discover`: the phrases and codes that go with an outcome."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB

from omopfeat.cdm import vocabulary
from omopfeat.cdm.reader import Cdm, open_cdm
from omopfeat.discovery.annotation import Annotator, needs_spacy
from omopfeat.discovery.corpus import Corpus
from omopfeat.discovery.patwas import scan_columns, scan_notes
from omopfeat.discovery.prediction import Classifiers, bootstrap, summarise
from omopfeat.discovery.statistics import Target
from omopfeat.features.build import build_matrices, plan_counts
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.files.private import private_file
from omopfeat.findings import Finding
from omopfeat.models.learners.adtree import ADTree
from omopfeat.progress import step
from omopfeat.results.discoveries import Discovered, shaped, store_discovery
from omopfeat.results.runs import check_writable
from omopfeat.study import Study
from omopfeat.study.notes import NOTE_DOMAIN
from omopfeat.text.terms import spacy_model
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.discovery_people import Compared, read_compared
from omopfeat.workflows.output import output_folder, write_csv
from omopfeat.workflows.run import provenance_of

CLASSIFIERS: Classifiers = {
    "logistic": partial(LogisticRegression, max_iter=1000),
    "bernoulli_nb": BernoulliNB,
    "adtree": ADTree,
}


def discover(
    study: Study, warehouse: Warehouse, out: str | os.PathLike[str] | None = None
) -> Discovered:
    """Test every pattern in the notes, and every code, against the outcome, and store the results.

    With `out`, also write `patterns.csv`, `codes.csv`, `prediction.csv` and `report.html` there.
    """
    settings, seed, folder = study.discovery, study.training.seed, output_folder(out)
    predicts = settings.notes and not settings.outcome and settings.prediction.bootstraps > 0
    compared_sets = settings.prediction.compare if predicts else ()
    sets = dict.fromkeys((settings.annotations, *compared_sets)) if settings.notes else {}
    if any(map(needs_spacy, sets)):
        spacy_model(study.notes.spacy_model)
    _ = warehouse.results  # refuses at once if there is nowhere to store a discovery
    with open_cdm(warehouse) as cdm:
        compared = read_compared(cdm, study, notes=settings.notes)
        target = Target(compared.rows["outcome"].to_numpy())
        annotators = list(map(compared.annotator, sets))
        coded = _coded_features(cdm, compared) if settings.codes else None
        versions = vocabulary.versions(cdm)
    check_writable(warehouse)

    strata = compared.blocks("matched_set", "stratum")
    patterns, codes, prediction, tests = None, None, None, 0
    if annotators:
        corpus = compared.corpus(annotators[0])
        scan = scan_notes(corpus, target, settings, seed, strata)
        patterns, tests = scan.table, scan.tests
        if predicts:
            prediction = _predict(compared, corpus, annotators, study)
    if coded:
        codes = scan_columns(coded.X, coded.columns, target, settings, seed, strata).table
    result = Discovered(
        discovery_id=0,
        study=study,
        provenance=provenance_of(versions),
        findings=cdm.findings,
        people=len(target),
        cases=int(target.values.sum()) if target.binary else None,
        notes=len(compared.notes),
        tests=tests,
        attrition=shaped("attrition", compared.cohort.entries.attrition_table()),
        patterns=shaped("patterns", patterns),
        codes=shaped("codes", codes),
        prediction=shaped("prediction", prediction),
    )
    result = replace(result, findings=[*cdm.findings, *_findings(result, compared, predicts)])
    with step("Storing the results"):
        result = replace(result, discovery_id=store_discovery(warehouse, result))
    if folder:
        _write(result, folder)
    return result


def _coded_features(cdm: Cdm, compared: Compared) -> FeatureMatrix | None:
    """The study's concepts and roll-ups in the one window, without those that define the label."""
    study, window = compared.plan.study, compared.window
    domains = study.features.domains and tuple(
        name for name in study.features.domains if name != NOTE_DOMAIN
    )
    if domains == () or not (study.features.concepts or study.features.rollups):
        return None
    features = {"domains": domains, "demographics": False, "grid": False, "normalise": None}
    study = study.model_copy(
        update={
            "features": study.features.model_copy(update=features),
            "windows": {window: study.windows[window]},
            "training": study.training.model_copy(update={"models": ()}),
        }
    )
    counting = plan_counts(cdm, study, compared.cohort.codes, compared.plan.learned)
    return build_matrices(cdm, study, compared.rows, counting)[window]


def _predict(
    compared: Compared, first: Corpus, annotators: list[Annotator], study: Study
) -> pd.DataFrame | None:
    """Every set of annotations meets the same bootstrap samples."""
    labels, groups = compared.rows["outcome"].to_numpy(), compared.blocks("matched_set")
    models = {name: CLASSIFIERS[name] for name in study.discovery.prediction.models}
    parts = []
    for annotator in annotators:
        corpus = first if annotator is annotators[0] else compared.corpus(annotator)
        settings = study.discovery.model_copy(update={"annotations": annotator.names})
        runs = bootstrap(corpus, labels, settings, models, study.training.seed, groups)
        parts.append(runs.assign(annotations="+".join(annotator.names) or "none"))
    return summarise(pd.concat(parts)) if len(parts[0]) else None


def _findings(result: Discovered, compared: Compared, predicts: bool) -> Iterator[Finding]:
    settings = result.study.discovery
    if settings.notes and not result.tests:
        message = (
            f"No phrase is in the notes of {settings.min_people:,} people. Check the note types "
            "and the window, or lower min_people."
        )
        yield Finding("warning", "data", message)
    if not settings.permutations:
        message = "Without permutations nothing is adjusted, and many small p-values are chance."
        yield Finding("warning", "model", message)
    runs = result.prediction["runs"].max() if len(result.prediction) else 0
    if predicts and (lost := settings.prediction.bootstraps - runs):
        message = f"{lost:,} bootstrap runs are left out, as they had one class alone on a side."
        yield Finding("warning", "model", message)
    if settings.notes:
        counts = compared.notes.groupby("person_id").size().to_numpy()
        pairs = compared.rows[["outcome"]].assign(notes=counts)
        if abs(rho := pairs.corr("spearman").to_numpy()[0, 1]) >= 0.2:
            message = (
                f"The number of notes goes with the outcome (Spearman's rho is {rho:.2f}). People "
                "with more notes have more of every phrase, so a pattern may mark only that."
            )
            yield Finding("warning", "data", message)


def _write(result: Discovered, folder: Path) -> None:
    # matplotlib is slow to load, and a discovery without `out` never needs it.
    from omopfeat.report.discovery import page

    for name in ("patterns", "codes", "prediction"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    with step("Drawing the report"), private_file(folder / "report.html") as draft:
        draft.write_text(page(result), "utf-8")
