"""Time `build_features` against one GROUP BY for each domain and window, on both engines.

    python -m benchmarks.features [--engine NAME] [--duckdb FILE] [--postgres URL] [--only CASE...]

The data is the `warehouse` scenario. DuckDB's file is kept in --data for later runs. A PostgreSQL
database that is given is filled once, if it has no CDM; without one, a throw-away server is. Both
sides must give equal matrices before a time counts. The case without indexes drops them and builds
them again.
"""

import argparse
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import psycopg

import omopfeat
from benchmarks.data import Data
from benchmarks.measure import timed
from benchmarks.per_window import per_window_matrices
from omopfeat.cdm.concepts import LEVELS
from omopfeat.synthetic.files import find_scenario
from tests import servers

STUDY = omopfeat.Study.from_file(find_scenario("warehouse").with_name("study.toml")).to_dict()
SMALL_COHORT = 5_861
MOST_ROUNDS = 15


def cohort(share):
    """People from all over the warehouse, as a hospital's cohorts are."""
    query = f"SELECT * FROM study.registry WHERE person_id * 7919 % 100003 < {share * 100003:.0f}"
    return {"sql": query}


def cases(persons):
    """Each case's name, and its changes to the study."""
    records = {"features": STUDY["features"] | {"count": "records"}}
    one = {"windows": {"12m": STUDY["windows"]["12m"]}}
    small = {"cohort": cohort(SMALL_COHORT / persons)}
    return {
        "five windows": records,
        "five windows, days": {},
        "one window": records | one,
        "five windows, a tenth of the people": records | {"cohort": cohort(0.1)},
        "five windows, small cohort": records | small,
        "one window, small cohort": records | one | small,
        "one window, 200 people": records | one | {"cohort": cohort(200 / persons)},
        "five windows, no indexes": records,
    }


def check_equal(ours, theirs):
    ids = {name: flags[0] for name, flags in LEVELS.items()}
    for window, (matrix, columns) in theirs.items():
        found = ours[window].columns.fillna({"level": "0"})
        listed = zip(found["domain"], found["concept_id"], found["level"], strict=True)
        assert [(d, c, ids.get(level) or int(level)) for d, c, level in listed] == columns
        assert (matrix != ours[window].X).nnz == 0


@contextmanager
def without_indexes(url):
    with psycopg.connect(url, autocommit=True) as connection:
        indexes = connection.execute(
            "SELECT indexname, indexdef FROM pg_indexes "
            "WHERE schemaname = 'cdm' AND indexdef LIKE '%(person_id)'"
        ).fetchall()
        for name, _ in indexes:
            connection.execute(f"DROP INDEX cdm.{name}")
        try:
            yield
        finally:
            for _, definition in indexes:
                connection.execute(definition)


def compare(db, study, seconds):
    """The sides take turns, since a machine's speed drifts. The times are medians."""
    warehouse, rounds = omopfeat.connect(db), []
    while len(rounds) < MOST_ROUNDS and np.sum(rounds) < seconds:
        matrices = expected = None
        ours, matrices = timed(lambda: omopfeat.build_features(study, warehouse))
        theirs, expected = timed(lambda: per_window_matrices(db, study))
        rounds.append((ours, theirs))
    check_equal(matrices, expected)
    ours, theirs = np.median(rounds, axis=0)
    figures = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.2f}x | {len(rounds)}"
    return f"{len(matrices.entries):,} | {figures}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=100_000)
    parser.add_argument("--engine", choices=["duckdb", "postgres"])
    parser.add_argument("--seconds", type=float, default=45, help="start no round after this long")
    parser.add_argument("--duckdb")
    parser.add_argument("--postgres")
    parser.add_argument("--data", type=Path, default=Path("build/benchmarks"))
    parser.add_argument("--only", nargs="+", choices=cases(1), default=cases(1), metavar="CASE")
    options = parser.parse_args()
    print("| Engine | Case | Entries | Baseline, s | omopfeat, s | Ratio | Rounds |")
    print("|---" * 7 + "|")
    for engine in [options.engine] if options.engine else ["duckdb", "postgres"]:
        with ExitStack() as stack:
            db = duckdb_file(options) if engine == "duckdb" else postgres_url(stack, options)
            for name, changes in cases(options.persons).items():
                bare = name.endswith("no indexes")
                if name in options.only and not (bare and engine == "duckdb"):
                    with without_indexes(db) if bare else nullcontext():
                        row = compare(
                            db, omopfeat.Study.from_dict(STUDY | changes), options.seconds
                        )
                    print(f"| {engine} | {name} | {row} |", flush=True)


def duckdb_file(options):
    if options.duckdb:
        return options.duckdb
    options.data.mkdir(parents=True, exist_ok=True)
    return str(Data("warehouse", options.persons).database(options.data))


def postgres_url(stack, options):
    server = servers.postgres_server(shared_buffers="4GB", max_wal_size="8GB")
    url = options.postgres or f"{stack.enter_context(server)}/postgres"
    with psycopg.connect(url, autocommit=True) as connection:
        if connection.execute("SELECT to_regclass('cdm.person')").fetchone() == (None,):
            omopfeat.synth("warehouse", omopfeat.connect(url), persons=options.persons)
            connection.execute("VACUUM")
    return url


if __name__ == "__main__":
    main()
