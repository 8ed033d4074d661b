"""A model at work on one CDM: its probabilities for any entries, a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cdm import codesets
from omopfeat.cdm.codesets import ResolvedCodes
from omopfeat.cdm.people import demographics
from omopfeat.cdm.reader import Cdm
from omopfeat.cohorts.entries import KEY
from omopfeat.evaluation.splits import Floats
from omopfeat.features.aligned import align, entries_having, narrow
from omopfeat.features.build import build_matrices, plan_counts, table_of
from omopfeat.features.counts import SCANNING_CHUNK_ENTRIES, is_scanned
from omopfeat.features.learned import Learned, exchanged, local_ids
from omopfeat.features.matrix import complete
from omopfeat.features.notes.vocabulary import hidden_concepts
from omopfeat.features.plan import Plan
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.codes import CodeSet, Icd
from omopfeat.workflows import executors, local_concepts
from omopfeat.workflows.batches import in_batches
from omopfeat.workflows.model import LoadedModel

BATCH_ENTRIES = 50_000
BATCH_ENTRIES_WITH_NOTES = 5_000  # a batch's tally has a row for each of its notes
PEOPLE_TO_RECOGNISE = 1_000


class Batch(NamedTuple):
    """Some entries, their features in the model's order, and their probabilities."""

    entries: pd.DataFrame
    X: sparse.csr_matrix
    probabilities: Floats


class Scorer:
    """A model in the terms of one CDM: `study`, `model` and `learned` hold that CDM's ids.

    `site` is the study whose labels the model is to be judged by: what it excludes stays uncounted
    too. `icd`, or else that study's, says how this CDM writes its ICD codes.
    """

    def __init__(
        self, cdm: Cdm, loaded: LoadedModel, site: Study | None = None, icd: Icd | None = None
    ) -> None:
        self.cdm, self.site = cdm, site
        saved = loaded.file
        at_home = loaded.run_entries is not None and _has_people(cdm, loaded.run_entries)
        self.run_entries = loaded.run_entries if at_home else None
        mentioned = local_concepts.mentioned(saved.model.columns, saved.ranges, loaded.study)
        mentioned = sorted({*mentioned, *local_ids(saved.learned)})
        ids = local_concepts.exchange(cdm, mentioned, loaded.local_codes, at_home)
        columns = local_concepts.in_columns(saved.model.columns, ids)
        self.model = replace(saved.model, columns=columns)
        self.learned = Learned(tables={n: exchanged(t, ids) for n, t in saved.learned.items()})
        if (ranges := local_concepts.in_ranges(saved.ranges, ids)) is not None:
            self.learned.tables["ranges"] = ranges
        self.study = local_concepts.in_study(loaded.study, ids)
        if (icd := icd or (site.icd if site else None)) not in (None, Icd()):
            self.study = self.study.model_copy(update={"icd": icd})
        if lost := sum(new is None for new in ids.values()):
            message = (
                f"{lost:,} of the model's {len(ids):,} local concepts have no match here by "
                "vocabulary and code. Their features count as absent, and its code sets go "
                "without them."
            )
            cdm.note(Finding("warning", "model", message))

    def batches(self, rows: pd.DataFrame, size: int | None = None) -> Iterator[Batch]:
        """Score entries that are sorted by `person_id` and `index_date`, in their order."""
        cdm, model = self.cdm, self.model
        plan = self._plan(rows)
        for entries in in_batches(cdm, rows, size or self._batch_size(rows, plan), "Scoring"):
            X = align(build_matrices(cdm, self.study, entries, plan)[model.window], model.columns)
            yield Batch(entries, X, model.predict(X))

    def score(self, rows: pd.DataFrame) -> tuple[Floats, pd.DataFrame]:
        """All the probabilities, and the model's features with how many `entries` have each.

        A code's first week stands for all its weeks, most of which are empty in any population.
        """
        columns = complete(self.model.columns)
        owner, weeks = np.arange(len(columns)), columns["bin"].notna().to_numpy()
        codes = columns.assign(owner=owner)[weeks].groupby(["domain", "key"])
        owner[weeks] = codes["owner"].transform("first")
        if executors.can_score(self.cdm, self.study, len(rows)):
            parts = executors.scored(
                self.cdm, self.study, rows, self._plan(rows), self.model, owner
            )
        else:
            parts = ((found, entries_having(X, owner)) for _, X, found in self.batches(rows))
        probabilities, having = [np.empty(0)], np.zeros(len(columns), np.int64)
        for found, own in parts:
            probabilities.append(found)
            having += own
        features = self.model.columns.assign(entries=having).iloc[np.unique(owner)]
        return np.concatenate(probabilities), features

    def trained_on(self, rows: pd.DataFrame, key: list[str] = KEY) -> pd.Series:
        """Whether the model learned from each entry, or person. Null where nobody can tell."""
        if self.run_entries is None:
            return pd.Series(pd.NA, rows.index, "boolean")
        is_learned = self.run_entries["split"].isin(self.study.training.learns_from)
        training = self.run_entries.loc[is_learned, key].drop_duplicates()
        found = rows[key].merge(training.astype(rows[key].dtypes), how="left", indicator=True)
        return pd.Series((found["_merge"] == "both").to_numpy(), rows.index, "boolean")

    def _batch_size(self, rows: pd.DataFrame, plan: Plan) -> int:
        if self.study.reads_notes:
            return BATCH_ENTRIES_WITH_NOTES
        if len(rows) > BATCH_ENTRIES and is_scanned(self.cdm, plan.tables):
            return SCANNING_CHUNK_ENTRIES
        return BATCH_ENTRIES

    def _plan(self, rows: pd.DataFrame) -> Plan:
        cdm, study = self.cdm, self.study
        people = rows["person_id"].to_numpy(np.int64)
        codes = exclusions(cdm, study, people)
        features, hidden = study.features, set[int]()
        if self.site:
            own = exclusions(cdm, self.site, people)
            if study.reads_notes:
                hidden = hidden_concepts(cdm, self.site, own)
            for name, resolved in own.items():
                # No name in a study holds a NUL, so this one cannot hide one of the model's.
                codes[f"\0{name}"] = resolved
            features = features.model_copy(update={"exclude": tuple(codes)})
        if "ranges" not in self.learned.tables:
            features = features.model_copy(update={"fallback_ranges": None})
        if features.domains:
            # A missing table is a want of features, which the caller weighs and reports.
            present = tuple(name for name in features.domains if cdm.find(table_of(name)))
            features = features.model_copy(update={"domains": present or features.domains})
        study = study.model_copy(update={"features": features})
        plan = plan_counts(cdm, study, codes, self.learned)
        plan = replace(plan, notes=replace(plan.notes, also_hidden=frozenset(hidden)))
        return narrow(plan, self.model.columns, self.model.window)


def exclusions(cdm: Cdm, study: Study, people: np.ndarray) -> dict[str, ResolvedCodes]:
    def has_codes(codes: CodeSet) -> bool:
        return bool(codes.icd9 or codes.icd10 or codes.concepts or codes.source)

    names = study.excluded_codes
    found = codesets.resolve(cdm, study, [n for n in names if has_codes(study.codes[n])], people)
    nothing = ResolvedCodes({}, frozenset(), study.icd.changeover)
    return {name: found.get(name, nothing) for name in names}


def _has_people(cdm: Cdm, entries: pd.DataFrame) -> bool:
    """Whether a run's person ids mean the same people in this CDM.

    One results schema can serve several CDMs, and an ETL can number its people afresh.
    """
    sample = entries.iloc[:: max(1, len(entries) // PEOPLE_TO_RECOGNISE)].reset_index(drop=True)
    now = demographics(cdm, sample)[["age", "gender_concept_id"]].fillna(-1)
    is_same = (now == sample[now.columns].fillna(-1)).all(axis="columns")
    return bool(is_same.mean() >= 0.8)
