"""A model's matrix as queries, so that a cluster can build it where the counts are.

The sources that count in SQL give their queries. All others are built here as usual, and their
cells are sent along, as are the divisors.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse

from omopfeat.cdm.concepts import LEVELS
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.features.aligned import align, paired, plain_concepts
from omopfeat.features.build import build_matrices
from omopfeat.features.grid import grid_query, link_grid
from omopfeat.features.normalisation import divisors
from omopfeat.features.packing import WORD_BITS, Packing
from omopfeat.features.plan import Plan
from omopfeat.features.rollups import link_rollups
from omopfeat.study import Study
from omopfeat.warehouse import Query

DIVISOR = -1
"""The position of a cell that every entry has, also one without features."""


def cell_queries(
    cdm: Cdm, study: Study, rows: pd.DataFrame, plan: Plan, columns: pd.DataFrame, batch_size: int
) -> list[Query]:
    """Queries of features/cells.sql. `plan` is narrowed to the model's `columns` and window."""
    (window,) = plan.windows
    others = replace(plan, domains=[], rollups=[], grid=False)
    made = align(build_matrices(cdm, study, rows, others)[window], columns).tocoo()
    divisor = np.ones(len(rows))
    if study.features.normalise and (plan.domains or plan.rollups):
        divisor = divisors(cdm, rows, plan, study.features.normalise, {})[window]
    cells = {
        "entry": np.concatenate([np.arange(len(rows)), made.row], dtype=np.int32),
        "position": np.concatenate([np.full(len(rows), DIVISOR), made.col], dtype=np.int32),
        "value": np.concatenate([divisor, made.data]),
    }
    given = {"cells": pa.table(cells)}
    queries = [cdm.query("features/cells.sql", given, counted=None, batch_size=batch_size)]
    for query, positions, is_count in _counted(cdm, study, rows, plan, columns):
        values = {
            "counted": query.template,
            "as_one": is_count and plan.count == "present",
            "is_divided": is_count,
            "batch_size": batch_size,
        }
        given = {**query.given, "positions": positions}
        queries.append(Query("features/cells.sql", {**query.values, **values}, given))
    return queries


def cell_matrix(cells: pa.Table, width: int) -> sparse.csr_matrix:
    """The matrix of one batch's rows of those queries, with its entries in order."""
    entry, position = cells["entry"].to_numpy(), cells["position"].to_numpy()
    entry, value = entry - entry.min(), cells["value"].to_numpy().astype(np.float32)
    is_cell = position != DIVISOR
    divisor = np.empty(entry.max() + 1, np.float32)
    divisor[entry[~is_cell]] = value[~is_cell]
    value /= np.where(cells["is_divided"].to_numpy(), divisor[entry], np.float32(1))
    places = (entry[is_cell], position[is_cell])
    return sparse.csr_matrix((value[is_cell], places), shape=(len(divisor), width))


def _counted(
    cdm: Cdm, study: Study, rows: pd.DataFrame, plan: Plan, columns: pd.DataFrame
) -> Iterator[tuple[Query, pa.Table, bool]]:
    """Each query that counts, where its rows go, and whether it obeys `count` and `normalise`."""
    entries, packing = given_entries(rows), Packing.of(plan.spans, WORD_BITS)
    plain = plain_concepts(columns.reset_index(drop=True))
    for domain in plan.domains:
        own = plain[plain["domain"] == domain.name]
        levels = [
            LEVELS[name][0] if name in LEVELS else int(name) for name in own["level"].fillna("0")
        ]
        positions = _positions(own["concept_id"], levels, own.index)
        yield plan.concept_query(cdm, domain, entries, packing), positions, True
    if plan.rollups:
        scans, nodes = link_rollups(cdm, study, rows, plan)
        for query in plan.linked_queries(cdm, scans, entries, packing):
            yield query, _linked_positions(nodes.assign(bin=None), columns), True
    if plan.grid:
        scans, codes = link_grid(cdm, study, rows, plan)
        if scans:
            weeks = columns.loc[columns["bin"].notna(), ["bin"]].drop_duplicates()
            grid = codes.iloc[np.repeat(range(len(codes)), len(weeks))]
            grid = grid.assign(bin=np.tile(weeks["bin"], len(codes)))
            yield grid_query(cdm, plan, scans, entries), _linked_positions(grid, columns), False


def _linked_positions(features: pd.DataFrame, columns: pd.DataFrame) -> pa.Table:
    """For features that a query knows by their index and, in a grid, their week."""
    pairs = paired(features.astype({"bin": "Int64"}), columns)
    return _positions(features.index[pairs["source"]], pairs["bin"].fillna(0), pairs["target"])


def _positions(concepts: ArrayLike, levels: ArrayLike, positions: ArrayLike) -> pa.Table:
    return pa.table(
        {
            "concept_id": np.asarray(concepts, np.int64),
            "level": np.asarray(levels, np.int64),
            "position": np.asarray(positions, np.int32),
        }
    )
