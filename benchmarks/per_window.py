"""The baseline for features: FeatureExtraction's method, tuned as far as it goes.

One GROUP BY for each domain and window, joined to the cohort's table, fetched in bulk (Arrow, or
binary COPY) and assembled into sparse matrices. It gets the same settings as omopfeat, and
PostgreSQL may use parallel workers.
"""

import duckdb
import numpy as np
import pandas as pd
import psycopg
from scipy import sparse

from omopfeat.cdm.concepts import LEVELS
from omopfeat.study.domains import DOMAINS
from omopfeat.study.features import DEFAULT_DOMAINS

HIGH, LOW, NORMAL = (LEVELS[name][0] for name in ("high", "low", "normal"))
FLAGS = " ".join(f"WHEN value_as_concept_id IN {ids} THEN {ids[0]}" for ids in LEVELS.values())
LEVEL = f"""CASE {FLAGS}
    WHEN value_as_number IS NULL OR COALESCE(range_low, range_high) IS NULL
        OR range_low > range_high OR range_low = 0 AND range_high = 0
        THEN COALESCE(value_as_concept_id, 0)
    WHEN value_as_number < range_low THEN {LOW}
    WHEN value_as_number > range_high THEN {HIGH} ELSE {NORMAL} END"""


def per_window_matrices(db, study):
    """For each window, a CSR matrix and its columns as (domain, concept, level)."""
    with (_Postgres if db.startswith("postgresql") else _DuckDB)(db) as connection:
        (people,) = connection.fetch(f"SELECT person_id FROM {_cohort(study)} AS c ORDER BY 1", 1)
        rows = pd.Index(people)
        return {
            name: _matrix(connection, study, rows, window) for name, window in study.windows.items()
        }


def _cohort(study):
    return study.cohort.table or f"({study.cohort.sql})"


def _matrix(connection, study, rows, window):
    blocks, columns = [], []
    for name in DEFAULT_DOMAINS:
        domain = DOMAINS[name]
        found = connection.fetch(_query(study, domain, window), 3 + domain.has_levels)
        person, concept, value = found[0], found[1], found[-1]
        code, concepts = pd.factorize(concept, sort=True)
        levels = np.zeros(len(concepts), np.int64)
        if domain.has_levels:
            level, names = pd.factorize(found[2], sort=True)
            code, pairs = pd.factorize(code * len(names) + level, sort=True)
            concepts, levels = concepts[pairs // len(names)], names[pairs % len(names)]
        cells = (value.astype(np.float32), (rows.get_indexer(person), code))
        blocks.append(sparse.csr_matrix(cells, shape=(len(rows), len(concepts))))
        columns += [(name, *pair) for pair in zip(concepts.tolist(), levels.tolist(), strict=True)]
    return sparse.hstack(blocks, format="csr"), columns


def _query(study, domain, window):
    concept, date = f"t.{domain.prefix}_concept_id", f"t.{domain.date}"
    keys = ["c.person_id", concept, *([f"CAST({LEVEL} AS BIGINT)"] if domain.has_levels else [])]
    count = f"COUNT(DISTINCT {date})" if study.features.count == "days" else "COUNT(*)"
    bounds = "".join(
        f" AND {date} {sign} c.index_date + ({day})"
        for sign, day in zip((">=", "<="), window, strict=True)
        if np.isfinite(day)
    )
    return f"""
        SELECT {", ".join(keys)}, {count}
        FROM {_cohort(study)} AS c JOIN cdm.{domain.table} AS t ON t.person_id = c.person_id
        WHERE {concept} <> 0{bounds}
        GROUP BY {", ".join(str(n + 1) for n in range(len(keys)))}"""


class _Connection:
    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.connection.close()


class _DuckDB(_Connection):
    def __init__(self, path):
        self.connection = duckdb.connect(path, read_only=True)

    def fetch(self, query, width):
        return [column.to_numpy() for column in self.connection.sql(query).to_arrow_table().columns]


class _Postgres(_Connection):
    def __init__(self, url):
        self.connection = psycopg.connect(url)
        self.connection.execute("SET jit = off; SET work_mem = '256MB'")

    def fetch(self, query, width):
        content = bytearray()
        with self.connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT binary)") as copy:
            for block in copy:
                content += block
        # A 19-byte header; then each row is a field count, and a length and a BIGINT a field.
        row = np.dtype([("fields", ">i2"), ("cells", [("size", ">i4"), ("value", ">i8")], width)])
        values = np.frombuffer(memoryview(content)[19:-2], row)["cells"]["value"]
        return [values[:, n].astype(np.int64) for n in range(width)]
