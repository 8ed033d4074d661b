"""Time and peak memory of `omopfeat score` on a small and a large synthetic warehouse.

    python benchmarks/scoring.py                          # makes 100,000 and 1,000,000 people
    python benchmarks/scoring.py --persons 2000 20000
    python benchmarks/scoring.py --db small.duckdb large.duckdb --model model.omopfeat

Databases come from `omopfeat synth warehouse`, and may be PostgreSQL URLs. A cohort is published in
each, in a new results schema. The model is trained on a third site, so local ids must be matched.
Each job is a process of its own, and its peak includes DuckDB. A PostgreSQL server is not included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

MOST_MEGABYTES = 2_000
MOST_SLOWDOWN = 1.2  # for each person
STUDY = """
cohort = { table = "study.registry" }
label = { column = "summary_stage", positive = ["distant"], negative = ["localized", "regional"] }
windows = { 12m = [-365, 365] }
training = { models = ["xgb"], bootstraps = 10 }
"""


def omopfeat(*arguments):
    """A command's summary, seconds and peak megabytes. A child starts with its parent's peak, so
    this process imports nothing large."""
    command = [sys.executable, "-m", "omopfeat", *map(str, arguments), "--json"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"omopfeat {arguments[0]} failed: {output.decode()}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return json.loads(output), time.perf_counter() - start, peak


def synth(folder, persons, seed):
    db = folder / f"site{seed}.duckdb"
    omopfeat("synth", "warehouse", "--persons", persons, "--seed", seed, "--db", db)
    return db


def train(folder):
    (folder / "study.toml").write_text(STUDY)
    omopfeat("run", folder / "study.toml", "--db", synth(folder, 3_000, seed=99), "--out", folder)
    return folder / "model.omopfeat"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--persons", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--db", nargs="+", help="databases that exist, the smallest first")
    parser.add_argument("--model", help="a model file, in place of training one")
    options = parser.parse_args()

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, schema = Path(scratch), f"benchmark_{uuid.uuid4().hex[:8]}"
        model = options.model or train(folder)
        made = (synth(folder, persons, seed) for seed, persons in enumerate(options.persons, 1))
        for db in options.db or made:
            place = ("--db", db, "--results-schema", schema)
            omopfeat("migrate", *place)
            summary, seconds, peak = omopfeat("score", model, "--cohort-id", 1, *place)
            results.append((summary["entries"], seconds, peak))
            print(
                f"{summary['entries']:>10,} entries {summary['people']:>8,} flagged "
                f"{seconds:7.1f} s {peak:6,.0f} MB"
            )
    (few, short, _), (many, long, _) = results[0], results[-1]
    print(f"{many / few:.1f} times the entries took {long / short:.1f} times as long.")
    if max(peak for *_, peak in results) >= MOST_MEGABYTES:
        sys.exit(f"Missed: memory must stay under {MOST_MEGABYTES:,} MB.")
    if long / short > MOST_SLOWDOWN * many / few:
        sys.exit("Missed: ten times the people may take at most 12 times as long.")


if __name__ == "__main__":
    main()
