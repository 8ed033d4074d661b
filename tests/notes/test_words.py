"""Features that are words: what they count, whom they come from, and what leaves the site."""

import io
import json
import random
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

import omopfeat
from omopfeat.errors import InputError
from omopfeat.models.modelfile import ModelFile
from omopfeat.workflows import scoring
from omopfeat.workflows.batches import open_for_scoring
from omopfeat.workflows.model import load_model
from tests.cdm import make_study
from tests.notes.site import FEVER, concept, note, note_cells, note_study, write_notes
from tests.pages import cli

ENTITIES = [
    "leukaemia",
    "chronic leukaemia",
    "chronic myeloid leukaemia",
    "chronic leukemia",
    "zyxwick syndrome",
    "quorvald syndrome",
]
NAMED = [concept(100 + n, name) for n, name in enumerate(ENTITIES)]
TRAINING = """
[label]
column = "sick"
[training]
models = ["lasso"]
folds = 2
bootstraps = 0
"""


def test_terms_spelling_groups_and_the_hierarchy(new_db):
    texts = [
        "Has chronic leukaemia. The wounds healed.",
        "Chronic leukaemia and chronic leukemia. A wound heals.",
        "Leukaemia, that is, chronic myeloid leukaemia.",
        "No leukaemia.",
    ]
    notes = [note(n, n, text) for n, text in enumerate(texts)]
    warehouse = write_notes(new_db("duckdb"), notes, concept=NAMED)

    def of(person, kind, count="records", **settings):
        found = note_cells(
            warehouse, "min_cell_count = 2", {"count": count}, kinds=[kind], **settings
        )
        return {
            " ".join(filter(None, [key.removeprefix(f"{kind}:"), level])): value
            for (who, key, level), value in found.items()
            if who == person
        }

    assert of(1, "bigram") == {"chronic leukaemia": 1, "leukaemia chronic": 1, "wound heal": 1}
    assert of(1, "unigram") == {"chronic": 2, "leukaemia": 1, "wound": 1, "heal": 1}
    assert of(1, "entity") == {"chronic leukaemia": 1}  # the other spelling is one person's
    assert of(1, "entity", min_people=1) == {"chronic leukaemia": 1, "chronic leukemia": 1}
    assert of(1, "entity", spelling=True) == {"chronic leukaemia": 2}
    assert of(1, "entity", "days", spelling=True) == {"chronic leukaemia": 1}
    assert of(1, "typed_entity") == {"chronic leukaemia/Disorder": 1}
    assert of(2, "entity_level1") == {"leukaemia": 2}
    assert of(2, "entity_level2") == {"chronic leukaemia": 1}
    assert of(3, "entity_level1", min_people=1) == {"leukaemia negated": 1}
    assert of(3, "entity_level1", min_people=1, without=["negated"]) == {}
    assert of(3, "negated_entity", min_people=1, without=["negated"]) == {"leukaemia negated": 1}
    assert of(2, "negated_entity", min_people=1, without=["negated"]) == {}
    pytest.importorskip("en_core_web_sm")
    assert of(1, "pos")["wound/NOUN"] == 1


def clinic(db, extra=lambda person: "", concepts=NAMED):
    """Cases tend to have leukaemia. Three of them have a syndrome that is named after them."""
    chance, notes = random.Random(1), []
    cohort = [{"person_id": person, "sick": person % 2} for person in range(80)]
    for person in range(80):
        for when in range(2):
            said = chance.choices(
                ENTITIES[:4] + ["fever", "chest ache"] * (4 - 4 * (person % 2)), k=2
            )
            text = f"Has {said[0]} and {said[1]}. Seen again. {extra(person)}"
            text += " Has Zyxwick syndrome. Zyxwick." * 9 * (person in (1, 3, 5))
            notes.append(note(len(notes), person, text, -when))
    return write_notes(db, notes, cohort, concept=concepts)


WORDS = {
    "kinds": ["concept", "unigram", "bigram", "entity", "entity_level1", "entity_level2"],
    "spelling": True,
    "min_people": 1,
}


@pytest.fixture(scope="module")
def trained(new_db, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    (folder / "mine.toml").write_text('lemmas = "en"\n[triggers.negated]\nbefore = "and"')
    warehouse = clinic(new_db("duckdb"))
    study = note_study(
        TRAINING, {"min_prevalence": 0.0}, language=str(folder / "mine.toml"), **WORDS
    )
    result = omopfeat.run(study, warehouse, folder)
    (folder / "mine.toml").unlink()
    return warehouse, result, folder


def manifest(content):
    return zipfile.ZipFile(io.BytesIO(content)).read("manifest.json").decode()


def probabilities(model, warehouse, size=80):
    with open_for_scoring(warehouse) as cdm:
        loaded = load_model(model, warehouse)
        rows = omopfeat.build_features(make_study(), warehouse).entries
        batches = list(scoring.Scorer(cdm, loaded).batches(rows, size))
    return pd.Series([p for batch in batches for p in batch.probabilities]), cdm.findings


def test_a_rare_word_stays_at_the_site_and_the_model_says_that_it_holds_words(trained):
    _, result, folder = trained
    report = omopfeat.write_report(result, folder / "again.html").read_text()
    shared = [
        manifest(result.model_file),
        report,
        result.importances.to_csv(),
        str(result.findings),
    ]
    assert not [text for text in shared if "zyxwick" in text.lower()]
    assert "holds words from clinical notes" in json.loads(shared[0])["notice"]
    assert "holds words from clinical notes" in report
    assert "in notes)" in report


def test_a_model_file_scores_as_its_run_did_in_any_batches_and_on_any_engine(trained, db):
    _, result, folder = trained
    tested = result.predictions.query("split == 'test'").set_index("person_id")["probability"]
    columns = ModelFile.from_bytes(result.model_file).model.columns
    assert set(columns["kind"]) == set(WORDS["kinds"])
    assert "negated" in set(columns["level"])  # by the language file, which is gone
    scored, findings = probabilities(folder / "model.omopfeat", clinic(db), size=27)
    assert scored[tested.index].tolist() == pytest.approx(tested.tolist(), abs=1e-12)
    assert not findings


def test_nothing_is_learned_from_the_notes_of_test_people(trained, new_db):
    _, result, _ = trained
    tested = set(result.entries.query("split == 'test'")["person_id"])
    # Enough to put a new word in the model, and to tip the commonest spelling.
    said = "Has Quorvald syndrome. Has chronic leukemia."
    study = note_study(TRAINING, {"min_prevalence": 0.0}, **WORDS)
    models = [
        json.loads(manifest(omopfeat.run(study, clinic(new_db("duckdb"), extra)).model_file))
        for extra in (lambda person: "", lambda person: said * (person in tested))
    ]
    assert models[0]["learned"]["note_spelling"]["term"]["values"]
    for part in ("columns", "learned", "pipeline"):
        assert models[0][part] == models[1][part]


def test_concepts_publish_and_keep_their_longest_matches(new_db, tmp_path):
    # Acute leukaemia is too rare for the model, and still must not count as leukaemia.
    acute = [*NAMED, concept(200, "Acute leukaemia")]
    warehouse = clinic(new_db("duckdb"), lambda n: "Acute leukaemia." * (n % 4 == 0), acute)
    result = omopfeat.run(note_study(TRAINING, {"min_prevalence": 0.35}), warehouse)
    file = ModelFile.from_bytes(result.model_file)
    assert file.notice is None
    assert {"100", "200"} & set(file.model.columns["key"]) == {"100"}
    tested = result.predictions.query("split == 'test'").set_index("person_id")["probability"]
    scored, _ = probabilities(result.run_id, warehouse)
    assert scored[tested.index].tolist() == pytest.approx(tested.tolist(), abs=1e-12)

    db = warehouse.database.path
    published = json.loads(cli("score", 1, "--cohort-id", 7, "--db", db, "--json").stdout)
    assert published["flagged"] == (scored >= file.model.threshold).sum() > 0

    (path := tmp_path / "model.omopfeat").write_bytes(result.model_file)
    _, findings = probabilities(path, clinic(new_db("duckdb"), concepts=NAMED[:2]))
    assert "other names" in str(findings[0])
    path.write_bytes(replace(file, learned={}).to_bytes())
    with pytest.raises(InputError, match="missing or damaged"):
        probabilities(path, warehouse)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("[notes]\nkinds = ['unigrams']", "Did you mean 'unigram'"),
        ("[notes]\nkinds = ['unigram']", '"note" in features.domains'),
        ("[notes]\nspelling = true", "spelling needs a kind"),
        ("[notes]\nspacy_model = '/models/x'", "no package"),
        ("[notes.samples]\nbefore = 'cad'", "'cad' is not defined"),
        ("[features]\ndomains = ['note']\nnormalise = 'total'", 'values = "tf"'),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        make_study(settings)


def test_another_sites_label_is_hidden_from_a_model_that_it_judges(trained):
    warehouse, result, _ = trained
    site = make_study(codes={"fever": {"concepts": [FEVER]}}, features={"exclude": ["fever"]})
    rows, loaded = result.entries, load_model(result.run_id, warehouse)
    with open_for_scoring(warehouse) as cdm:
        seen = [
            scoring.Scorer(cdm, loaded, judge).score(rows)[1].query("entries > 0")["name"]
            for judge in (None, site)
        ]
    assert [names.str.contains("fever", case=False).any() for names in seen] == [True, False]


@pytest.mark.parametrize(
    "settings",
    [
        {"kinds": ["entity"], "spelling": True},
        {"kinds": ["entity_level2"]},
        {"kinds": ["pattern"]},
        {"kinds": ["unigram"], "min_people": 6},
    ],
)
def test_test_folds_refuses_what_would_be_learned_from_everyone(trained, settings):
    study = note_study(TRAINING + "test_folds = 2", **settings)
    with pytest.raises(InputError, match="or remove test_folds") as refusal:
        omopfeat.run(study, trained[0])
    assert omopfeat.check(trained[0], study).study.problem == str(refusal.value)


def test_with_test_folds_a_round_takes_its_words_from_its_own_training_people(new_db):
    # The word is in 6 cases, so it is common enough among everyone, and in neither half.
    def predictions(said):
        warehouse = clinic(new_db("duckdb"), lambda person: said * (person in range(1, 13, 2)))
        text = TRAINING.replace("lasso", "bernoulli_nb") + "test_folds = 2"
        study = note_study(text, {"min_prevalence": 0.0}, kinds=["unigram"], min_people=5)
        result = omopfeat.run(study, warehouse)
        keys = ModelFile.from_bytes(result.model_file).model.columns["key"]
        return result.predictions["probability"].tolist(), "unigram:quorvald" in set(keys)

    without, _ = predictions("")
    assert predictions("Quorvald.") == (without, True)
