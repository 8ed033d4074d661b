"""Notes as a source of features: each is read once, whatever windows and entries hold it."""

import numpy as np
import pandas as pd
from scipy import sparse

from omopfeat.cdm.reader import Cdm
from omopfeat.features.matrix import FeatureMatrix, no_features
from omopfeat.features.normalisation import divide, divisors
from omopfeat.features.notes.extraction import tally_notes
from omopfeat.features.notes.kinds import Maker, kind_of
from omopfeat.features.notes.reading import notes_in_windows
from omopfeat.features.notes.tally import Tally, ones
from omopfeat.features.plan import Plan
from omopfeat.findings import Finding
from omopfeat.study import Study
from omopfeat.study.notes import KINDS, NOTE_DOMAIN, WORD_KINDS


def note_features(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan
) -> dict[str, FeatureMatrix]:
    """A matrix for each window, with a column for every feature that occurs in it."""
    # In scoring, the plan's own study has lost the domains whose tables are missing.
    if not counting.notes.study.reads_notes:
        return {}
    plan, settings, wanted = counting.notes, study.notes, None
    kinds = [kind for kind in KINDS if kind in settings.kinds]
    if counting.wanted is not None:
        wanted = {key for domain, key in counting.wanted if domain == NOTE_DOMAIN}
        kinds = [kind for kind in kinds if kind in {*map(kind_of, wanted)}]
    if not kinds:
        return {}

    reads_text = settings.source == "text" or any(kind in WORD_KINDS for kind in kinds)
    listed = _in_windows(cdm, study, rows, counting, sized=reads_text)
    if listed.empty:
        return dict.fromkeys(counting.windows, no_features(rows))
    notes = listed.drop_duplicates("note_id", ignore_index=True)
    person, _ = pd.factorize(notes["person_id"])
    trained = np.flatnonzero(notes["person_id"].isin(plan.learned.people))
    training = ones(person[trained], trained, (person.max() + 1, len(notes)))
    maker = Maker(plan, training, counting.related, wanted)
    parts = list(maker.features(tally_notes(plan, notes, kinds), kinds))
    found = Tally(
        sparse.hstack([part.X for part in parts], format="csr"),
        pd.concat([part.items for part in parts], ignore_index=True),
    )
    del parts
    return _by_window(cdm, study, rows, counting, listed, found)


def _in_windows(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Plan, sized: bool
) -> pd.DataFrame:
    """Each entry's notes in any window, with `held`: a number for the person and the date."""
    listed = notes_in_windows(cdm, rows, counting.windows.values(), study.notes.types, sized)
    if without := len(rows) - listed["entry"].nunique():
        message = "{count} entries have no note in any window, and so no features from notes."
        cdm.note(
            Finding("warning" if without > len(rows) / 2 else "note", "data", message, without)
        )
    index_days = rows["index_date"].to_numpy().astype("datetime64[D]").astype(np.int64)
    date = index_days[listed["entry"].to_numpy(np.int64)] + listed["day"]
    return listed.assign(held=listed.groupby([listed["person_id"], date]).ngroup())


def _by_window(
    cdm: Cdm,
    study: Study,
    rows: pd.DataFrame,
    counting: Plan,
    listed: pd.DataFrame,
    found: Tally,
) -> dict[str, FeatureMatrix]:
    """Add up notes to days, and days to each entry's windows."""
    day_of = listed.drop_duplicates("note_id")["held"]
    by_day = ones(day_of, np.arange(len(day_of)), (day_of.max() + 1, len(day_of))) @ found.X
    if counting.count == "days":
        by_day.data.fill(1)
    days, normalise = listed.drop_duplicates(["entry", "held"]), study.features.normalise
    years = divisors(cdm, rows, counting, normalise, {}) if normalise == "follow_up" else {}
    matrices = {}
    for name, window in counting.windows.items():
        inside = days[days["day"].between(*window)]
        held = ones(inside["entry"], inside["held"], (len(rows), by_day.shape[0]))
        X = held @ by_day
        X.sort_indices()
        if counting.count == "present":
            X.data.fill(1)
        matrix = FeatureMatrix(X, rows, found.items)
        matrices[name] = matrix.select(np.bincount(X.indices, minlength=X.shape[1]))
        if normalise:
            divide(matrices[name], years[name] if years else np.maximum(np.diff(held.indptr), 1))
    return matrices
