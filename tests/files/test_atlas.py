import json

import pytest

from omopfeat.errors import InputError
from omopfeat.files.atlas import Item, read_concept_set

SET = {
    "items": [
        {"concept": {"CONCEPT_ID": 2**53 + 1}, "includeMapped": True, "isExcluded": "false"},
        {"concept": {"conceptId": "2"}, "isExcluded": True, "includeDescendants": None},
    ]
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("document", [SET, {"expression": SET}, {"expression": json.dumps(SET)}])
def test_wrappings(tmp_path, document, encoding):
    path = tmp_path / "set.json"
    path.write_text(json.dumps(document), encoding)
    assert read_concept_set(path) == [
        Item(2**53 + 1, excluded=False, descendants=False, mapped=True),
        Item(2, excluded=True, descendants=False, mapped=False),
    ]


def one_item(concept_id, more=""):
    return f'{{"items": [{{"concept": {{"CONCEPT_ID": {concept_id}}}{more}}}]}}'


REFUSALS = [
    ('{\n"items": [', "line 2, column 11: not valid JSON"),
    ("[" * 200_000, "nested too deeply"),
    ('{"items": []}', "no concepts"),
    ('{"ConceptSets": []}', "is a cohort definition"),
    ('{"items": [5]}', "item 1 has no concept.CONCEPT_ID"),
    *((one_item(bad), "not a concept id") for bad in ("true", 1.5, 1e18, 2**63)),
    (one_item("9" * 5000), "hundreds of digits"),
    (one_item(1, ', "isExcluded": "maybe"'), "Write true or false"),
    (one_item(1, ', "excluded": true'), "is not a flag"),
    (one_item(1, ', "isExcluded": true, "isExcluded": false'), "two values"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[message for _, message in REFUSALS])
def test_refusals(tmp_path, text, message):
    path = tmp_path / "set.json"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_concept_set(path)
