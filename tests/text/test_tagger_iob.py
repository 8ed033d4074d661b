import pytest

from omopfeat.errors import InputError
from omopfeat.text.tagger import Entity, Sentence, entity_types, read_iob, retype

ROWS = [
    [("Bröstsmärta", "B-Finding"), (",", "O"), ("typ", "B-Disorder"), ("2", "I-Disorder")],
    [("#", "O"), ('"', "O"), ("feber", "B-Finding"), ("hosta", "B-Finding"), ("O", "O")],
]
EXPECTED = [
    Sentence(("Bröstsmärta", ",", "typ", "2"), (Entity(0, 1, "Finding"), Entity(2, 4, "Disorder"))),
    Sentence(("#", '"', "feber", "hosta", "O"), (Entity(2, 3, "Finding"), Entity(3, 4, "Finding"))),
]


def written(line="{}\t{}\n", between="\n", quote=lambda token: token):
    return between.join("".join(line.format(quote(w), t) for w, t in rows) for rows in ROWS)


def quoted(token):
    return '"' + token.replace('"', '""') + '"' if token in ',"' else token


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "notes.iob").write_bytes(text.encode(encoding))
        return read_iob(tmp_path / "notes.iob")

    return read


@pytest.mark.parametrize(
    "text",
    [
        written(),
        written().rstrip(),
        written("{} {}\n"),
        written("{}   NN  I-NP {} \r\n", " \r\n\r\n"),
        written("{}\t{}\t\t\r", "\t\t\t\r"),
        written("{},{}\n", ",\n", quoted),
        written("{},{}\n"),
        written("{1}\t{0}\n"),
        written("{}\t{}\tchecked\n"),
        written('"{}";"{}"\n', '"";""\n', lambda token: token.replace('"', '""')),
        written(quote=quoted),
        "Annotations\n\ntoken\ttag\n" + written(),
        "-DOCSTART- -X- O O\n\n" + written("{} X X {}\n", "\n-DOCSTART- -X- O O\n"),
        "# sent_id = 1\n" + written(between="\n# sent_id = 2\n"),
        written().replace("B-Disorder", "I-Disorder"),
        written().replace("I-Dis", "E-Dis").replace("B-Finding", "S-Finding"),
        written().replace("I-Dis", "l_Dis").replace("B-Finding", "U-Finding"),
    ],
)
def test_every_usual_layout_gives_the_same_sentences(read, text):
    assert read(text) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
def test_encodings(read, encoding):
    assert read(written(), encoding) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tO\nb\n", "line 2"),
        ("a\tO\nb\tFinding\n", "line 2"),
        ("a\tFinding\nb\tO\n", "line 1"),
        ("a\tO\n\tB-Finding\n", "line 2"),
        ("a O\nb O c O\n", "line 2"),
        ("1\tfever\tB-Finding\n2\tnow\tO\n3\t.\tO\n", "numbers"),
        ("".join(f"note_a,{word},O\n" for word in "abcdef"), "ids"),
        ("a I-NP O\nb I-NP O\nc I-NP Finding\n", "line 3"),
        ("The patient has a fever.\n", "no tagged tokens"),
        ("a\tB-Finding\nb\tI-finding\n", "Spell each one way"),
        ("a\tO\n\n" * 20, "blank line after every token"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_types_are_merged_or_left_out():
    merged = retype(EXPECTED, {"Finding": "Event", "Disorder": "Event"})
    assert merged[0].entities == (Entity(0, 1, "Event"), Entity(2, 4, "Event"))
    assert entity_types(retype(EXPECTED, {"Disorder": "Disorder"})) == ["Disorder"]
