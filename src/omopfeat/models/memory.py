"""A check before a matrix is made dense, since the system would kill the process without a word."""

import os
from pathlib import Path

from omopfeat.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """The bytes of memory that the machine, or the container, allows."""
    limits = [float("inf")]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdigit():
            limits.append(int(limit))
    return min(limits)


def require_memory(size: float, purpose: str, fix: str) -> None:
    """Refuse work that needs more bytes than there are."""
    if size > (limit := memory_limit()):
        raise InputError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{limit / 1e9:,.1f} GB. {fix}"
        )
