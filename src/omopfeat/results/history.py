"""The publications that a results schema holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from omopfeat.results.store import Store, reading
from omopfeat.warehouse import Warehouse


@contextmanager
def reading_if_any(warehouse: Warehouse) -> Iterator[Store | None]:
    """`reading`, which also takes a results file that is yet to be made for an empty one."""
    path = getattr(warehouse.results, "path", None)
    if warehouse.results is not warehouse.database and path and not path.exists():
        yield None
        return
    with reading(warehouse) as store:
        yield store
