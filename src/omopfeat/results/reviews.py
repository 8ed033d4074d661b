"""The design of each chart review: who was sampled, and how many people they stand for."""

import hashlib
import re
from typing import Any

import pandas as pd

from omopfeat.errors import InputError
from omopfeat.results.history import reading_if_any
from omopfeat.results.store import Store
from omopfeat.warehouse import Warehouse

ITEM = re.compile(r"R([0-9]{1,9})-[0-9]+-[0-9A-F]{6}")
"""A row's code: the review, the row's number, and a check that tells one results schema's review
from another's. No spreadsheet takes it for a number or a date."""


def store_review(
    store: Store, about: dict[str, Any], sample: pd.DataFrame
) -> tuple[int, list[str]]:
    """Store a sample under a new id. Returns that, and the code of each row."""
    review_id = store.next_id("review", "review_id")
    digest = hashlib.sha256(sample.to_csv().encode()).hexdigest()
    items = []
    for number in range(1, len(sample) + 1):
        check = hashlib.sha256(f"{digest} {number}".encode()).hexdigest()[:6].upper()
        items.append(f"R{review_id}-{number:0{len(str(len(sample)))}}-{check}")
    summary = pd.DataFrame([about]).astype({"run_id": "Int64", "trained_on": "Int64"})
    store.add("review", summary, review_id=review_id)
    store.add_in_order("review_item", sample.assign(item=items), review_id=review_id)
    return review_id, items


def read_review(review_id: int, warehouse: Warehouse) -> tuple[pd.Series, pd.DataFrame]:
    """What was stored about a review, and its sample by `item`."""
    with reading_if_any(warehouse) as store:
        if store is None or (found := store.read("review", review_id=review_id)).empty:
            raise InputError(
                f"This results schema has no review {review_id}. Use the --db and "
                "--results-schema that the sheet was exported with."
            )
        sample = store.read("review_item", review_id=review_id).set_index("item")
    return found.iloc[0], sample.astype({"person_id": "int64", "stratum_size": "int64"})
