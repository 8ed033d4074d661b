"""Libraries that only some features need."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from omopfeat.errors import InputError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Name the install command if one of an extra's modules is missing.

    Without `modules`, the module has the extra's name.
    """
    for module in modules or [extra]:
        if find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, which is not installed. In a clone of omopfeat, run: "
                f'pip install ".[{extra}]"'
            )


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Sums depend on how many threads share them, and threads spin on a busy machine."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
