"""Train a Cardiovascular / Pulmonary classifier on MTSamples, loaded as NOTE rows, through `run`.

    python benchmarks/notes.py MTSAMPLES.csv.xz VOCABULARY_FOLDER
    python benchmarks/notes.py MTSAMPLES.csv.xz VOCABULARY_FOLDER --athena

Each transcription is one person's one note. The study's settings are the defaults but for its
feature sets, and none was chosen by its test figures. `--athena` trains nothing: it pads the
vocabulary with made-up names to Athena's size, and times the notes' concept features.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import duckdb
import pandas as pd

import omopfeat

SPECIALTY, DATE = "Cardiovascular / Pulmonary", "2020-01-01"
CONCEPTS, SYNONYMS = 4_000_000, 2_000_000
STUDY = """
[cohort]
file = "labels.csv"

[label]
column = "specialty"

[windows]
note = [0, 0]

[features]
domains = ["note"]
demographics = false
"""
COMPARISON = """
[notes]
kinds = ["concept", "unigram", "bigram"]

[training]
models = ["lasso", "xgb"]

[training.feature_sets]
concepts = { kinds = ["concept"] }
words = { kinds = ["unigram"] }
all = {}
"""


def write_files(samples, folder):
    notes = pd.read_csv(samples).dropna(subset="transcription")
    people = pd.DataFrame({"person_id": range(1, len(notes) + 1)}, notes.index)
    (folder / "cdm").mkdir()
    people.assign(year_of_birth=1960, gender_concept_id=0).to_parquet(folder / "cdm/person.parquet")
    rows = people.assign(note_id=people["person_id"], note_date=DATE)
    rows.assign(note_text=notes["transcription"]).to_parquet(folder / "cdm/note.parquet")
    is_case = [SPECIALTY in map(str.strip, each.split("|")) for each in notes["specialties"]]
    people.assign(index_date=DATE, specialty=is_case).to_csv(folder / "labels.csv", index=False)


def classify(folder, warehouse):
    (folder / "study.toml").write_text(STUDY + COMPARISON)
    result = omopfeat.run(omopfeat.Study.from_file(folder / "study.toml"), warehouse)
    for split, rows in result.entries.groupby("split"):
        print(f"{split}: {len(rows):,} notes, {rows['label'].sum()} of {SPECIALTY}")
    tested = result.metrics.query("split == 'test' and method != 'mean'")
    text = "{value:.2f} ({ci_low:.2f} to {ci_high:.2f})".format_map
    table = tested.assign(text=tested.apply(text, axis="columns"))
    table = table.pivot(index=["variant", "method"], columns="metric", values="text")
    print(table[["auroc", "auprc", "f1"]].to_string())
    print("Chosen:", *result.chosen[["method", "variant"]])
    print(*result.of_chosen(result.importances)["name"].head(10), sep="\n")


def pad(folder):
    """The names are random runs of the notes' words."""
    with duckdb.connect(folder / "omop.duckdb") as db:
        db.execute("SET enable_progress_bar = false")
        db.execute(f"""
            CREATE TEMP TABLE words AS SELECT row_number() OVER () - 1 AS n, word
            FROM (SELECT DISTINCT
                unnest(regexp_extract_all(lower(note_text), '[a-z]{{5,}}')) AS word
                FROM cdm.note ORDER BY 1 LIMIT 10000);
            CREATE TEMP TABLE names AS SELECT i, concat_ws(' ', a.word, b.word, c.word) AS name
            FROM range({CONCEPTS + SYNONYMS}) AS t(i), words a, words b, words c
            WHERE a.n = hash(i) % 10000 AND b.n = hash(i, 1) % 10000 AND c.n = hash(i, 2) % 10000;
            INSERT INTO cdm.concept (concept_id, concept_name, domain_id, standard_concept)
            SELECT 100000000 + i, name, 'Condition', 'S' FROM names WHERE i < {CONCEPTS} ORDER BY i;
            CREATE TABLE IF NOT EXISTS cdm.concept_synonym (
                concept_id BIGINT, concept_synonym_name TEXT);
            INSERT INTO cdm.concept_synonym (concept_id, concept_synonym_name)
            SELECT 100000000 + i - {CONCEPTS}, name FROM names WHERE i >= {CONCEPTS} ORDER BY i;
        """)


def time_features(folder, warehouse):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # keeps its memory out of the peak
        pool.submit(pad, folder).result()
    (folder / "study.toml").write_text(STUDY)
    start = time.perf_counter()
    matrix = omopfeat.build_features(omopfeat.Study.from_file(folder / "study.toml"), warehouse)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    notes = len(matrix.entries)
    print(f"{CONCEPTS + SYNONYMS:,} names, {notes:,} notes: {seconds:.1f} s, {peak:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("vocabulary", type=Path)
    parser.add_argument("--athena", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(options.samples, folder)
        warehouse = omopfeat.connect(folder / "omop.duckdb")
        omopfeat.load(folder / "cdm", warehouse, vocab=options.vocabulary)
        (time_features if options.athena else classify)(folder, warehouse)


if __name__ == "__main__":
    main()
