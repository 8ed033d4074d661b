"""Train a Cardiovascular / Pulmonary classifier on MTSamples, loaded as NOTE rows, through `run`.

    python -m benchmarks.notes MTSAMPLES.csv.xz VOCABULARY_FOLDER

Each transcription is one person's one note. The study's settings are the defaults but for its
feature sets, and none was chosen by its test figures.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

import omopfeat

SPECIALTY, DATE = "Cardiovascular / Pulmonary", "2020-01-01"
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
    (folder / "study.toml").write_text(STUDY)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("samples", type=Path)
    parser.add_argument("vocabulary", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(options.samples, folder)
        warehouse = omopfeat.connect(folder / "omop.duckdb")
        omopfeat.load(folder / "cdm", warehouse, vocab=options.vocabulary)
        classify(folder, warehouse)


if __name__ == "__main__":
    main()
