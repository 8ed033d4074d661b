"""The people of a population whom a model was not trained on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from omopfeat.cohorts.entries import KEY, Entries
from omopfeat.errors import InputError
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.workflows.model import LoadedModel
from omopfeat.workflows.scored_population import Timing, check_own_cohort, find_population
from omopfeat.workflows.scoring import Scorer


@dataclass(frozen=True)
class Unseen:
    """One entry a person. `label` is whether the run had them as a case, and null if not at all."""

    entries: Entries
    trained: pd.DataFrame | None
    """The same for the people who were left out. None where nobody can tell who they are."""
    population: str


def find_unseen(
    scorer: Scorer, loaded: LoadedModel, population: Study | None, timing: Timing, seed: int
) -> Unseen:
    """By default the population is the model's cohort or, if that is a sample, its gold cohort."""
    if not 0 <= seed < 2**63:
        raise InputError(
            f"--seed is {seed}. Choose a whole number from 0 up, of at most 18 digits."
        )
    study, whose = population or scorer.study, "cohort"
    if timing.index != "everyone":
        if study.cohort.is_sampled and study.gold_study:
            study, whose = study.gold_study, "gold cohort"
        if population is None:
            check_own_cohort(study, loaded.run_id)
    entries = find_population(scorer.cdm, study, timing)
    name = "everyone observed" if timing.index == "everyone" else f"the {whose} of {study.name!r}"
    name += f" as of {timing.as_of}" if timing.as_of else ""

    shuffled = entries.rows.iloc[np.random.default_rng(seed).permutation(len(entries))]
    again = shuffled.duplicated("person_id").sort_index()
    entries = entries.without(again, "Another entry of the same person was drawn")
    rows, known = entries.rows[KEY], scorer.run_entries
    if known is None:
        message = (
            "Whom the model was trained on is not known here. If this population holds any of "
            "those people, the estimates are biased."
        )
        scorer.cdm.note(Finding("warning", "leakage", message))
        return Unseen(entries.having(rows.assign(label=pd.NA)), None, name)

    labels = known.astype({"person_id": "int64"}).groupby("person_id")["label"].any()
    rows = rows.assign(label=labels.astype("boolean").reindex(rows["person_id"]).array)
    is_trained = scorer.trained_on(rows, ["person_id"]).to_numpy(bool)
    if is_trained.all():
        raise InputError(
            f"The model was trained on all of {name}. Name other people with --population STUDY."
        )
    entries = entries.having(rows).without(is_trained, "The model was trained on this person")
    return Unseen(entries, rows[is_trained], name)
