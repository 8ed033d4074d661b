"""Write a synthetic CDM and its labels."""

from collections import Counter
from pathlib import Path

import pyarrow as pa

from omopfeat.cdm.writing import write_cdm
from omopfeat.errors import InputError
from omopfeat.progress import step
from omopfeat.synthetic.blocks import GROUP_ROWS, blocks
from omopfeat.synthetic.files import find_scenario, read_scenario
from omopfeat.synthetic.scenario import MAX_PERSONS
from omopfeat.synthetic.simulation import REGISTRY, Simulation
from omopfeat.warehouse import Warehouse
from omopfeat.warehouse.limits import limited

LABEL_SCHEMA = "study"
DUCKDB_MEGABYTES, DUCKDB_THREADS = 750, 4


def synth(
    scenario: str | Path,
    warehouse: Warehouse,
    *,
    persons: int | None = None,
    seed: int = 1,
    replace: bool = False,
) -> dict[str, int]:
    """Write a CDM 5.4 and `study.registry` in one transaction, and return the rows by table.

    `scenario` is the name of one that ships with omopfeat, or the path of a scenario file.
    """
    if persons is not None and not 1 <= persons <= MAX_PERSONS:
        raise InputError(f"--persons is {persons}, and must be from 1 to {MAX_PERSONS:,}.")
    if seed < 0:
        raise InputError(f"--seed is {seed}, and must be 0 or more.")
    path = find_scenario(scenario)
    settings = read_scenario(path)
    name = path.absolute().parent.name if path.stem == "scenario" else path.stem
    simulation = Simulation(settings, name, persons or settings.population.persons, seed)

    written: Counter[str] = Counter()
    with (
        write_cdm(warehouse, replace=replace) as writer,
        limited(writer.session, DUCKDB_MEGABYTES, DUCKDB_THREADS),
    ):
        writer.make_room(["person", "concept"])
        writer.make_room([REGISTRY], LABEL_SCHEMA)
        with step("Simulating people", len(simulation.batches)) as advance:
            for table, rows in blocks(simulation, advance):
                schema = LABEL_SCHEMA if table == REGISTRY else None
                writer.append(table, _read_once(rows), schema=schema)
                written[table] += len(rows)
        for table, rows in simulation.reference_tables():
            if len(rows):
                writer.append(table, rows)
                written[table] += len(rows)
        writer.create_all()
    return dict(written)


def _read_once(rows: pa.Table) -> pa.RecordBatchReader:
    """DuckDB holds what it is given until the transaction ends, and a spent reader is empty."""
    groups = (rows.slice(start, GROUP_ROWS) for start in range(0, len(rows), GROUP_ROWS))
    batches = (batch for group in groups for batch in group.combine_chunks().to_batches())
    return pa.RecordBatchReader.from_batches(rows.schema, batches)
