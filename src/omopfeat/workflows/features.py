"""`features`: a study's matrices, and their long form as a file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from omopfeat.cdm.people import given_entries
from omopfeat.cdm.reader import open_cdm
from omopfeat.features.build import build_matrices, plan_counts
from omopfeat.features.learned import Learned
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.features.notes.plan import require_extras
from omopfeat.files.private import private_file
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse
from omopfeat.workflows.cohort import read_cohort
from omopfeat.workflows.design_caveats import design_findings
from omopfeat.workflows.output import output_folder

LONG_FORM = pa.schema(
    {
        "person_id": pa.int64(),
        "index_date": pa.date32(),
        "window": pa.string(),
        "domain": pa.string(),
        "key": pa.string(),
        "concept_id": pa.int64(),
        "level": pa.string(),
        "value": pa.float64(),
        "name": pa.string(),
        "bin": pa.int64(),  # only where there is a grid
    }
)
ENTRIES_AT_ONCE = 10_000


class Matrices(dict[str, FeatureMatrix]):
    """A matrix for each window, in the study's order.

    `entries` has the rows of every matrix, with `label` if the study has one.
    """

    entries: pd.DataFrame
    attrition: pd.DataFrame
    findings: list[Finding]


def build_features(
    study: Study, warehouse: Warehouse, out: str | os.PathLike[str] | None = None
) -> Matrices:
    """Count the study's features, without the prevalence filter.

    With `out`, write `features.parquet` and `entries.parquet` to that folder.
    """
    require_extras(study)
    folder = output_folder(out)
    with open_cdm(warehouse) as cdm:
        cohort = read_cohort(cdm, study, baselines=False)
        counting = plan_counts(cdm, study, cohort.codes, Learned(cohort.rows))
        matrices = Matrices(build_matrices(cdm, study, cohort.rows, counting))
    matrices.entries = cohort.rows
    matrices.attrition = cohort.entries.attrition_table()
    matrices.findings = [*design_findings(study), *cdm.findings]
    if folder:
        _write(matrices, folder)
    return matrices


def _write(matrices: Matrices, folder: Path) -> None:
    with (
        step("Writing features.parquet"),
        private_file(folder / "features.parquet") as features,
        private_file(folder / "entries.parquet") as entries,
    ):
        rows = matrices.entries.astype({"index_date": "date32[pyarrow]"})
        pq.write_table(pa.Table.from_pandas(rows).replace_schema_metadata(), entries)
        has_grid = any(matrix.columns["bin"].notna().any() for matrix in matrices.values())
        # Text is handed over as dictionaries, which is quick, and read back as plain text.
        coded = pa.schema(
            field.with_type(pa.dictionary(pa.int32(), field.type))
            if field.type == pa.string()
            else field
            for field in LONG_FORM
            if has_grid or field.name != "bin"
        )
        with pq.ParquetWriter(features, coded, store_schema=False) as writer:
            for columns in _long_form(matrices):
                writer.write_table(pa.table(columns).select(coded.names).cast(coded))


def _long_form(matrices: Mapping[str, FeatureMatrix]) -> Iterator[dict[str, pa.Array]]:
    for window, matrix in matrices.items():
        entries = given_entries(matrix.rows)["entries"].select(["person_id", "index_date"])
        described = pa.Table.from_pandas(
            matrix.columns.assign(window=window).filter(LONG_FORM.names)
        )
        columns = {
            name: column
            if pa.types.is_integer(column.type)
            else column.cast(pa.string()).dictionary_encode()
            for name, column in zip(described.column_names, described.columns, strict=True)
        }
        for start in range(0, len(entries), ENTRIES_AT_ONCE):
            cells = matrix.X[start : start + ENTRIES_AT_ONCE].tocoo()
            rows = entries.take(cells.row + start)
            yield (
                dict(zip(rows.column_names, rows.columns, strict=True))
                | {name: column.take(cells.col) for name, column in columns.items()}
                | {"value": pa.array(cells.data.astype(np.float64))}
            )
