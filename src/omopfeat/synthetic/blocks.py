"""Hand a simulation's rows over in blocks that are quick to write, drawing more meanwhile."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from omopfeat.synthetic.simulation import Rows, Simulation

# DuckDB compresses each group of this many rows on a core of its own. It compresses a partly
# filled one twice, the second time to merge it with the next.
GROUP_ROWS = 122_880
BLOCK_GROUPS = 2
BLOCK_BYTES = 64_000_000  # for rows as long as notes


def blocks(simulation: Simulation, advance: Callable[[], None]) -> Rows:
    """Every row of the people's tables, in order. `advance` is called after each batch."""
    waiting: dict[str, list[pa.Table]] = defaultdict(list)
    for batch in _drawn_ahead(simulation):
        for table, new in batch:
            rows = pa.concat_tables([*waiting[table], new])
            if len(rows) >= BLOCK_GROUPS * GROUP_ROWS or rows.nbytes >= BLOCK_BYTES:
                ready = len(rows) - len(rows) % GROUP_ROWS or len(rows)
                yield table, rows.slice(0, ready)
                rows = rows.slice(ready)
            waiting[table] = [rows]
        advance()
    for table, (rows,) in waiting.items():
        yield table, rows


def _drawn_ahead(simulation: Simulation) -> Iterator[list[tuple[str, pa.Table]]]:
    """Each batch, with the next one being drawn while it is in use."""

    def draw(first: int) -> list[tuple[str, pa.Table]]:
        return list(simulation.batch(first))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(draw, simulation.batches[0])
        for first in simulation.batches[1:]:
            batch, coming = coming.result(), pool.submit(draw, first)
            yield batch
        yield coming.result()
