"""Mentions of concepts in NOTE_NLP's shape, and which state of each note they are from."""

import numpy as np
import pandas as pd
import pyarrow as pa

from omopfeat.results.store import Store

STATE = ["note_id", "digest", "annotator"]


def annotated(store: Store) -> pd.DataFrame:
    """Each annotated note, with digests of its text and of all that decided its mentions."""
    return store.read("note_state")[STATE].astype({"note_id": "int64"})


def replace_mentions(
    store: Store, note_ids: pd.Series, states: pd.DataFrame, mentions: pd.DataFrame
) -> None:
    """Forget these notes, and add the new `states` and `mentions` of those that still exist."""
    # Taking an id waits for any other job, so two that overlap cannot store a note twice.
    first = store.next_id("note_nlp", "note_nlp_id")
    given = {"notes": pa.table({"note_id": note_ids.to_numpy(np.int64)})}
    for table in ("note_nlp", "note_state"):
        store.execute("notes/forget.sql", given, table=table)
    if len(states):
        store.add("note_state", states[STATE])
    if len(mentions):
        store.add("note_nlp", mentions, note_nlp_id=first + np.arange(len(mentions)))
