"""Time `build_features` against one GROUP BY for each domain and window, on both engines.

    python -m benchmarks.features [--persons 100000] [--duckdb FILE] [--postgres URL] [--only TEXT]

Databases that are not given are made from the `warehouse` scenario. Both sides must give equal
matrices before a time counts. The case without indexes drops them and builds them again.
"""

import argparse
import tempfile
import time
from contextlib import ExitStack, contextmanager, nullcontext

import psycopg

import omopfeat
from benchmarks.per_window import per_window_matrices
from omopfeat.cdm.domains import LEVELS
from omopfeat.synthetic.files import find_scenario
from tests import servers

STUDY = omopfeat.Study.from_file(find_scenario("warehouse").with_name("study.toml")).to_dict()
SMALL_COHORT = 5_861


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


def timed(work, at_least=15.0):
    """The best time of up to five tries, which stop after `at_least` seconds, and the result."""
    times = []
    while sum(times) < at_least and len(times) < 5:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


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


def compare(db, study):
    warehouse = omopfeat.connect(db)
    ours, matrices = timed(lambda: omopfeat.build_features(study, warehouse))
    theirs, expected = timed(lambda: per_window_matrices(db, study))
    check_equal(matrices, expected)
    return f"{len(matrices.entries):,} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}x"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--persons", type=int, default=100_000)
    parser.add_argument("--engine", choices=["duckdb", "postgres"])
    parser.add_argument("--duckdb")
    parser.add_argument("--postgres")
    parser.add_argument("--only", default="", help="Run the cases whose names end with this.")
    options = parser.parse_args()
    print("| Engine | Case | Entries | Baseline, s | omopfeat, s | Ratio |\n" + "|---" * 6 + "|")
    for engine in [options.engine] if options.engine else ["duckdb", "postgres"]:
        with ExitStack() as stack:
            db = getattr(options, engine) or new_warehouse(stack, engine, options.persons)
            for name, changes in cases(options.persons).items():
                bare = name.endswith("no indexes")
                if name.endswith(options.only) and not (bare and engine == "duckdb"):
                    with without_indexes(db) if bare else nullcontext():
                        row = compare(db, omopfeat.Study.from_dict(STUDY | changes))
                    print(f"| {engine} | {name} | {row} |", flush=True)


def new_warehouse(stack, engine, persons):
    if engine == "duckdb":
        db = f"{stack.enter_context(tempfile.TemporaryDirectory())}/warehouse.duckdb"
    else:
        server = servers.postgres_server(shared_buffers="4GB", max_wal_size="8GB")
        db = f"{stack.enter_context(server)}/postgres"
    omopfeat.synth("warehouse", omopfeat.connect(db), persons=persons)
    if engine == "postgres":
        with psycopg.connect(db, autocommit=True) as connection:
            connection.execute("VACUUM")
    return db


if __name__ == "__main__":
    main()
