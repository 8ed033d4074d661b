"""The code-by-week grid: on how many days of each week an entry had each code."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from omopfeat.cdm import hierarchies
from omopfeat.cdm.codesets import Matched
from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import Cdm
from omopfeat.features.assembly import Cells, Chunk
from omopfeat.features.counts import Counting, Given, chunk_bounds
from omopfeat.features.links import Linker
from omopfeat.features.matrix import FeatureMatrix, no_features
from omopfeat.features.packing import WORD_BITS, Packing
from omopfeat.features.scans import Scan, given_links, given_windows
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.warehouse import Query, concurrently

KIND = "grid"
COLUMNS = {"window_number": "i4", "concept_id": "i8", "level": "i8", "total": "i4"}
ONE_COUNT = Packing(WORD_BITS, fields=(None,), weights=())


def weekly_grid(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting
) -> dict[str, FeatureMatrix]:
    """A matrix for each window, with a column for every code and week that is not empty."""
    if not counting.grid:
        return {}
    with step("Reading the grid's codes"):
        scans, codes = link_grid(cdm, study, rows, counting)
    if not scans:
        return dict.fromkeys(counting.windows, no_features(rows))
    bounds = chunk_bounds(cdm, [scan.domain for scan in scans], len(rows))

    def count(chunk: tuple[int, int]) -> list[Chunk]:
        entries = given_entries(rows.iloc[slice(*chunk)])
        found = cdm.session.fetch_counts(grid_query(cdm, counting, scans, entries))
        window, chunks = found.pop("window_number"), []
        for number in range(len(counting.windows)):
            inside = np.flatnonzero(window == number)
            cells = {name: column[inside] for name, column in found.items()}
            chunks.append(Chunk.of([cells], chunk[1] - chunk[0], ONE_COUNT))
        advance()
        return chunks

    def finish(chunks: Sequence[Chunk]) -> FeatureMatrix:
        cells = Cells(chunks)
        _, code, week = cells.features.T
        columns = codes.loc[code].reset_index(drop=True).assign(bin=pd.array(week, "Int64"))
        return FeatureMatrix(cells.matrix(0)[0], rows, columns)

    with step("Building the weekly grid", len(bounds)) as advance:
        by_window = zip(*concurrently(cdm.session, count, bounds), strict=True)
        matrices = concurrently(cdm.session, finish, by_window)
    return dict(zip(counting.windows, matrices, strict=True))


def grid_query(cdm: Cdm, counting: Counting, scans: Sequence[Scan], entries: Given) -> Query:
    exposures = next((s for s in scans if s.domain.name == "drug" and not s.by_coding), None)
    return cdm.query(
        "features/grid.sql",
        {**entries, **given_links(scans), **given_windows(counting.windows.values())},
        columns=COLUMNS,
        spans=counting.spans,
        points=[scan for scan in scans if scan is not exposures],
        exposures=exposures,
    )


def atc_group(code: str) -> str:
    """The chemical subgroup or, where that is a mixed bag of "others", the substance."""
    return code[:7] if code[4:5] == "X" else code[:5]


def link_grid(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting
) -> tuple[list[Scan], pd.DataFrame]:
    """Each record stands under its ICD category or its ATC groups, or else under its concept.

    The choice rests on the record alone, so it is the same whoever else is counted.
    """
    for hierarchy in ("icd", "atc"):
        if any(key.startswith(f"{KIND}:{hierarchy}") for _, key in counting.wanted or ()):
            hierarchies.require(cdm, hierarchy, "The model's weekly grid")
    linker = Linker(cdm, study.icd, rows, counting)
    links = {domain.name: linker.concepts(domain.name) for domain in counting.tables}
    taken = {}
    if study.features.grid != "concepts":
        if "drug" in links:
            links["atc"] = linker.atc(atc_group)
            links["drug"] = links["drug"][~links["drug"]["recorded"].isin(links["atc"]["recorded"])]
        if "condition" in links:
            links["icd"] = linker.icd("category")
            for table, own in links["icd"].groupby("table"):
                concepts, codings = (sorted(set(own[name])) for name in ("recorded", "coding"))
                taken[table] = Matched(concepts, codings, study.icd.changeover)
    every = pd.concat(links.values(), ignore_index=True)
    return linker.scans(every.assign(key=f"{KIND}:" + every["key"], kind=KIND), taken)
