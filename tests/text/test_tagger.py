import io
import itertools
import json
import random
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from omopfeat.errors import InputError
from omopfeat.text.tagger import Entity, Sentence, Tagger, embeddings, learn_embeddings
from omopfeat.text.tagger.sentences import LONGEST, in_parts, measure, retokenise
from tests.pages import blocks

torch = pytest.importorskip("torch")

NAMES = {
    "Disorder": ["type 2 diabetes", "gastritis", "arthritis", "dermatitis", "heart failure"],
    "Finding": ["chest pain", "back pain", "fever", "cough", "leg swelling"],
}
FRAMES = [("She has", "today ."), ("We saw", "again ."), ("No", "."), ("Dr Zyxwick noted", ".")]


def annotate(count, seed):
    chance, sentences = random.Random(seed), []
    for _ in range(count):
        kind = chance.choice(list(NAMES))
        before, after = map(str.split, chance.choice(FRAMES))
        name = chance.choice(NAMES[kind]).split()
        entity = Entity(len(before), len(before) + len(name), kind)
        sentences.append(Sentence((*before, *name, *after), (entity,)))
    return sentences


pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def tagger():
    sentences = annotate(128, 0)
    # One person's notes name the doctor, many times over.
    notes = [(0 if "Zyxwick" in s.tokens else n, s.tokens) for n, s in enumerate(sentences)]
    return Tagger.train(sentences, learn_embeddings(notes, 3, 8), annotate(20, 1), epochs=8)


def test_mentions_come_with_their_note_offsets_and_type(tagger):
    texts = ["We saw fever again.", None, "", "Åh ja.\n\nShe has type 2  diabetes today. No cough."]
    assert [tuple(row.values()) for row in tagger.tag(texts).to_pylist()] == [
        (0, 7, 12, "Finding", "fever"),
        (3, 16, 32, "Disorder", "type 2  diabetes"),
        (3, 43, 48, "Finding", "cough"),
    ]
    assert tagger.evaluate(annotate(50, 2))["f1"].to_pylist() == [1, 1, 1]


@pytest.mark.parametrize("texts", [[], [""], [None, " \n"]])
def test_no_text_gives_an_empty_table(tagger, texts):
    found = tagger.tag(texts)
    assert (len(found), found.schema) == (0, tagger.tag(["No cough."]).schema)


def test_a_text_with_no_sentence_end_keeps_its_offsets(tagger):
    text = "we saw fever again " * LONGEST
    found = tagger.tag([text]).to_pylist()
    assert [row["start"] for row in found] == list(range(7, len(text), 19))


def test_the_file_gives_the_same_mentions_and_holds_no_rare_word(tagger, tmp_path):
    tagger.save(tmp_path / "tagger")
    content, texts = (tmp_path / "tagger").read_bytes(), ["Dr Zyxwick noted back pain."]
    assert Tagger.read(tmp_path / "tagger").tag(texts) == tagger.tag(texts)
    assert b"gastritis" in content and b"zyxwick" not in content.lower()
    assert b"words from clinical notes, each found in the notes of 3 or more people" in content
    assert (tmp_path / "tagger").stat().st_mode & 0o077 == 0


def test_training_is_repeatable_and_lists_no_word_without_notes():
    first, again, other = (Tagger.train(annotate(16, 0), epochs=2, seed=s) for s in (1, 1, 2))
    assert first.to_bytes() == again.to_bytes() != other.to_bytes()
    assert first.words == ()


def test_a_rare_word_of_the_notes_leaves_no_trace_in_the_vectors():
    def learned(*secret):
        notes = [(n, s.tokens) for n, s in enumerate(annotate(40, 0))]
        return learn_embeddings([*notes, *[(n % 4, ["No", *secret]) for n in range(50)]], 5, 8)

    one, other = learned("Ada", "12345"), learned("Quill", "70001")
    assert one.words == other.words and np.array_equal(one.vectors, other.vectors)


def test_a_rare_name_in_the_annotations_trains_none_of_its_buckets():
    from omopfeat.text.tagger.network import Forms

    def buckets(name):
        sentences = [*annotate(31, 0), Sentence((name, "is", "well"), ())]
        return Tagger.train(sentences, epochs=2)._network.pieces.weight

    named, other = buckets("Quillfox"), buckets("Jemby")
    rare, common = (row[row > 0] for row in Forms(["Quillfox", "today"], {}).pieces)
    assert torch.equal(named[rare], other[rare]) and not torch.equal(named[common], other[common])


def test_a_damaged_or_newer_file_is_refused(tagger):
    def rewritten(**changes):
        buffer = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
            manifest = json.loads(old.read("manifest.json")) | changes
            new.writestr("manifest.json", json.dumps(manifest))
            new.writestr("weights", old.read("weights"))
        return buffer.getvalue()

    content = tagger.to_bytes()
    for damaged, message in [
        (content[:-100], "truncated"),
        (content[:9000] + b"flip" + content[9004:], "corrupted"),
        (rewritten(version=2), "Upgrade"),
        (rewritten(words=[]), "do not fit"),
        (rewritten(vector_size=10**9), "vector_size"),
        (replace(tagger, weights=tagger.weights * np.nan).to_bytes(), "not a number"),
    ]:
        with pytest.raises(InputError, match=message):
            Tagger.from_bytes(damaged)


def test_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [sample] = blocks("tagger.md", "text")
    (tmp_path / "train.iob").write_text("\n".join([sample] * 40))
    (tmp_path / "development.iob").write_text(sample)
    names = {"notes": [(person, ["She", "has", "chest", "pain"]) for person in range(5)]}
    exec(blocks("tagger.md", "python")[0], names)
    assert names["scores"].select(["type", "f1"]).to_pylist()[1:] == [{"type": "Event", "f1": 1}]
    assert names["mentions"]["text"].to_pylist() == ["chest pain"]


def test_sentences_without_entities_are_refused():
    with pytest.raises(InputError, match="0 entity types"):
        Tagger.train([Sentence(("Well",), ())])


def test_torch_is_imported_only_when_used_and_its_absence_names_the_extra(monkeypatch):
    script = (
        "import sys, omopfeat.text.tagger; sys.exit(bool({'torch', 'sklearn'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r'pip install "\.\[torch\]"'):
        Tagger.train(annotate(4, 0))


def test_the_crf_matches_a_sum_over_every_way_to_place_entities():
    from omopfeat.text.tagger.crf import CRF, to_entities, to_labels

    torch.manual_seed(0)
    crf, types, scores = CRF(2), ["a", "b"], torch.randn(1, 5, 9)
    crf.transitions.data.normal_()
    real = torch.tensor([[True, True, True, False, False]])
    spans = [Entity(s, e, t) for s in range(3) for e in range(s + 1, 4) for t in types]
    totals = {}
    for chosen in itertools.chain(*(itertools.combinations(spans, n) for n in range(4))):
        if all(a.end <= b.start for a, b in itertools.pairwise(chosen)):
            labels = to_labels(chosen, 4, types).tolist()
            moves = sum(crf.transitions[a, b] for a, b in itertools.pairwise([0, *labels]))
            totals[chosen] = moves + scores[0, range(3), labels[:3]].sum()
    best = max(totals, key=totals.get)
    assert to_entities(crf.decode(scores, real)[0].numpy(), types) == best
    loss = crf.loss(scores, real, torch.from_numpy(to_labels(best, 5, types))[None])
    expected = torch.stack(list(totals.values())).logsumexp(0) - totals[best]
    assert loss.item() == pytest.approx(expected.item(), abs=1e-4)


def test_annotated_tokens_are_cut_as_notes_are():
    given = Sentence(("10mg", "non-Hodgkin", "lymphoma", "."), (Entity(1, 3, "D"),))
    forms, [_, row], [_, entities] = retokenise([given, given])
    assert [forms[n] for n in row] == ["10", "mg", "non", "-", "Hodgkin", "lymphoma", "."]
    assert entities == [Entity(2, 6, "D")]


def test_an_accent_reads_the_same_as_one_character_or_two():
    from omopfeat.text.tagger.network import Forms

    forms = Forms(["Sm\u00e4rta", "Sma\u0308rta"], {"sm\u00e4rta": 1})
    assert forms.word.tolist() == [1, 1]
    assert all(torch.equal(*values) for values in vars(forms).values())


def test_a_long_sentence_is_never_cut_inside_an_entity():
    entities = [Entity(LONGEST - 1, LONGEST + 2, "D"), Entity(LONGEST + 5, LONGEST + 6, "D")]
    parts = list(in_parts(list(range(LONGEST + 10)), entities))
    assert [len(row) for row, _ in parts] == [LONGEST + 2, 8]
    assert [found for _, found in parts] == [entities[:1], [Entity(3, 4, "D")]]


def test_only_the_exact_span_and_type_is_right():
    truth = [[Entity(0, 2, "a"), Entity(3, 4, "b")], [Entity(0, 1, "a")]]
    guess = [[Entity(0, 1, "a"), Entity(3, 4, "a")], [Entity(0, 1, "a"), Entity(2, 3, "a")]]
    assert [tuple(row.values()) for row in measure(truth, guess).to_pylist()] == [
        (None, 3, 4, 1 / 4, 1 / 3, 2 / 7),
        ("a", 2, 4, 1 / 4, 1 / 2, 1 / 3),
        ("b", 1, 0, None, 0, 0),
    ]


def test_words_in_the_same_company_are_nearest_whatever_the_order_of_notes(monkeypatch):
    frames = {"takes {} daily": ["aspirin", "statin"], "sore left {} today": ["knee", "hip"]}
    texts = [frame.format(word) for frame, words in frames.items() for word in words]
    notes = [(person, text.split()) for person in range(3) for text in texts]
    learned = learn_embeddings(iter(notes), 3, 8)
    vector = dict(zip(learned.words, learned.vectors, strict=True))
    assert vector["aspirin"] @ vector["statin"] > 0.9 > 0.5 > vector["aspirin"] @ vector["knee"]
    monkeypatch.setattr(embeddings, "_CHUNK", 5)
    assert np.array_equal(learn_embeddings(notes[::-1], 3, 8).vectors, learned.vectors)
    with pytest.raises(InputError, match="4 people or more"):
        learn_embeddings(notes, 4)
