"""Runs made from scores that a test sets by hand, and a reader of their reports."""

from unittest.mock import patch

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

from omopfeat.evaluation.metrics import METHOD, Prediction, measure, table
from omopfeat.evaluation.splits import Outcome
from omopfeat.report.notebook import ShownRun
from omopfeat.report.page import fragment, page, view_of
from tests.cdm import make_study

FIRST_ID = 987_654_321_000
KEY = ["person_id", "index_date"]


def people(*groups):
    """Entries from pairs of a count and the columns that differ from a plain test non-case."""
    usual = {
        "label": False,
        "split": "test",
        "probability": 0.1,
        "rule": False,
        "age": 65,
        "gender_concept_id": 8507,
        "race_concept_id": 8527,
        "weight": 1.0,
        "index_date": pd.Timestamp("1999-12-17"),
    }
    rows = pd.DataFrame([usual | given for count, given in groups for _ in range(count)])
    rows = rows.assign(matched_set=pd.array([None] * len(rows), "Int64"))
    return rows if "person_id" in rows else rows.assign(person_id=FIRST_ID + rows.index)


TRAINING = [(200, {"split": "cv", "label": True}), (800, {"split": "cv"})]


def contest(model_finds, rule_finds):
    """100 test cases, of which the model and the rule each find so many, and 400 non-cases."""
    rows = people((100, {"label": True}), (400, {}), *TRAINING)
    rows.loc[rows.index < model_finds, "probability"] = 0.9
    rows["rule"] = (rows.index < 100) & (rows.index >= 100 - rule_finds)
    return rows


def make_run(rows, methods=("lasso",), baseline="icd", circular=False, settings=None, **tables):
    """Every model has the rows' `probability` and a threshold of 0.5, and the baseline `rule`."""
    usual = {
        "label": {"column": "label"},
        "codes": {"x": {"icd10": ["C77"]}},
        "baselines": {baseline: {"codes": "x"}} if baseline else {},
        "training": {"bootstraps": 100},
    }
    study = make_study(**usual | (settings or {}))
    test = rows[rows["split"] == "test"]
    models = [(method, window, "plain") for window in study.windows for method in methods]
    rules = [(name, window, "plain") for window in study.windows for name in study.baselines]
    scores = dict.fromkeys(models, Prediction(test["probability"].to_numpy()))
    scores |= dict.fromkeys(rules, Prediction(test["rule"].to_numpy()))
    outcome = Outcome(*(test[name].to_numpy() for name in ("label", "person_id", "weight")))
    found = measure(outcome, scores, study.training.bootstraps)
    metrics = table(found, METHOD).assign(split="test", label_kind="gold", in_sample=False)
    pairs = {(*models[0], *key[:2]): found[models[0]] - found[key] for key in rules}
    named = [dict(zip(METHOD, key, strict=True)) for key in models]
    predictors = ["name", "domain", "key", "cases_with", "controls_with"]
    importances = pd.DataFrame(tables.pop("predictors", []), columns=predictors)
    importances["level"] = [name.partition(": ")[2] or None for name in importances["name"]]
    steps = tables.pop("steps", [("Rows in study.cohort", 0, len(rows))])
    parts = {
        "run_id": 1,
        "study": study,
        "provenance": {"created_at": "2027-01-01T00:00:00", "omopfeat_version": "0.1.0"},
        "findings": [],
        "attrition": pd.DataFrame(steps, columns=["reason", "removed", "remaining"]),
        "entries": rows.drop(columns=["probability", "rule"]),
        "flags": None,
        "models": pd.DataFrame(named).assign(
            threshold=0.5, features=9, chosen=np.arange(len(models)) == 0
        ),
        "metrics": metrics.assign(circular=(metrics["method"] == baseline) & circular),
        "differences": table(pairs, [*METHOD, "baseline", "baseline_window"]),
        "curves": None,
        "predictions": pd.concat(
            test[[*KEY, "split", "probability"]].assign(**key) for key in named
        ),
        "importances": importances.assign(**named[0], importance=0.1, direction=1),
        "model_file": b"",
    }
    return ShownRun(**parts | tables)


def report(run, least=None):
    return BeautifulSoup(page(view_of(run, least)), "html.parser")


def without_plots():
    """Drawing is most of a report's time."""
    return patch("omopfeat.report.page.svg", lambda panel: "")


@without_plots()
def text_of(run):
    return report(run)


def summary(run):
    return BeautifulSoup(fragment(view_of(run)), "html.parser")


def rows_of(soup, name):
    """A table's rows by their first cell, without the small print."""
    rows = [row.find_all(["th", "td"]) for row in soup.select(f"#{name} tbody tr")]
    texts = [[next(cell.stripped_strings, "") for cell in row] for row in rows]
    return {first: others for first, *others in texts}
