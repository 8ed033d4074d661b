"""A bound on DuckDB, which otherwise keeps all that it reads or writes, up to 80% of memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from omopfeat.errors import OmopfeatError
from omopfeat.warehouse.session import Session
from omopfeat.warehouse.templates import Query


@contextmanager
def limited(
    session: Session, megabytes: int | None, threads: int, **others: object
) -> Iterator[None]:
    """Hold DuckDB to this much memory and at most this many threads. Other engines are left alone.

    All of a process's connections to a file share its settings, a notebook's too, so the old ones
    come back afterwards.
    """
    if session.engine != "duckdb":
        yield
        return
    if megabytes:
        others["memory_limit"] = f"{megabytes}MB"
    before = settings(session, ["threads", *others])
    try:
        _set(session, {"threads": min(threads, int(before["threads"])), **others})
        yield
    finally:
        with suppress(OmopfeatError):  # a failed transaction has its own error to tell
            _set(session, before)


def settings(session: Session, names: list[str]) -> dict[str, str]:
    found = session.fetch(Query("catalog/duckdb_settings.sql", {"names": names})).to_pydict()
    return dict(zip(found["name"], found["value"], strict=True))


def _set(session: Session, settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        session.execute(Query("catalog/duckdb_set.sql", {"name": name, "value": value}))
