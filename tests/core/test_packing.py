import math
from collections import Counter

import pytest

import omopfeat
from omopfeat.cdm.reader import Cdm
from omopfeat.warehouse import Lookup
from tests.cdm import cells, event, make_study, write_tables


@pytest.mark.parametrize(
    ("count", "windows", "lookup"), [("records", 4, Lookup.INDEX), ("days", 9, Lookup.CHEAP)]
)
def test_counts_around_the_size_of_a_field_are_exact(db, monkeypatch, count, windows, lookup):
    """With the total, four or nine windows make fields of ten bits."""
    monkeypatch.setattr(Cdm, "lookup", lambda *_: lookup)
    sizes = {(1, 7): 1023, (2, 7): 1024, (2, 8): 3, (3, 7): 2, (4, 8): 1100}
    records = [(*cell, -n if count == "days" else 0) for cell in sizes for n in range(sizes[cell])]
    records += [(person, 7, 3) for person in (3, 4)]
    events = [event("drug", *record) for record in records] + [event("condition", 2, 9)]
    spans = {f"w{n}": [-2000, n] for n in range(windows)} | {"all": [-math.inf, math.inf]}
    study = make_study(windows=spans, features={"count": count})
    warehouse = write_tables(db, events, [{"person_id": person} for person in range(1, 5)])

    for name, matrix in omopfeat.build_features(study, warehouse).items():
        inside = [(p, "drug", str(c), None) for p, c, day in records if day <= spans[name][1]]
        assert cells(matrix) == Counter([*inside, (2, "condition", "9", None)])
