import pytest

import omopfeat
from tests.cdm import cells, event, make_study, write_tables


@pytest.mark.parametrize("odd", ["", "a,b'c", "a\nb"])
def test_a_wide_code_set_excludes_its_records_and_no_others(db, odd):
    """Long lists are written in another way than short ones on DuckDB."""
    wide = [2**62 + 2 * n for n in range(30)]
    values = [f"V{n}" for n in range(30)]
    events = [
        *(event("drug", 1, concept, source=odd) for concept in wide),
        *(event("drug", 1, 7, source=value) for value in values),
        *(event("drug", 1, concept, source=odd) for concept in (2**62 + 1, 7, None)),
    ]
    study = make_study(
        codes={"wide": {"concepts": wide, "source": {"local": values}}},
        features={"exclude": ["wide"], "count": "records"},
    )
    known = [{"concept_id": concept} for concept in wide]
    warehouse = write_tables(db, events, [{"person_id": 1}], concept=known)
    kept = {(1, "drug", str(concept), None): 1 for concept in (2**62 + 1, 7)}
    assert cells(omopfeat.build_features(study, warehouse)["all"]) == kept
