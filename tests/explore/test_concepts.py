import pytest

import omopfeat
from omopfeat.cdm import profile
from omopfeat.errors import InputError


def found(text, warehouse, **options):
    rows = omopfeat.concepts(text, warehouse, **options).rows
    return list(rows[["concept_id", "people", "records"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ASTHMA", [(12, 16, 16), (10, 10, 12), (20, 10, 11), (13, 3, 3), (11, 2, 2), (14, 0, 0)]),
        (" plan  asthma ", [(13, 3, 3)]),
        ("j459", [(20, 10, 11)]),
        ("195967001", [(10, 10, 12)]),
        ("50", [(50, 5, 9)]),
        ("4939", [(0, 5, 5)]),
        ("it's 100%", [(30, 6, 6)]),
        ("\\", [(30, 6, 6)]),
        ("a_thma", []),
        ("9" * 19, []),
    ],
)
def test_matches_and_their_counts(clinic, text, expected):
    assert found(text, clinic) == expected


def test_a_limit_keeps_the_commonest(clinic):
    result = omopfeat.concepts("asthma", clinic, limit=1)
    assert (result.rows["name"].tolist(), result.matches) == (["Nonasthma wheeze"], 6)


def test_a_large_cdm_is_sampled_and_says_so(clinic, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_PEOPLE", 10)
    assert omopfeat.concepts("wheeze", clinic).basis == "a sample of 10 people (1 in 3)"
    assert found("wheeze", clinic) == [(12, 5, 5)]
    assert found("wheeze", clinic, exact=True) == [(12, 16, 16)]


@pytest.mark.parametrize("text", ["", " . ", "x" * 501])
def test_nothing_to_search_for_is_refused(clinic, text):
    with pytest.raises(InputError, match="Search for"):
        omopfeat.concepts(text, clinic)
