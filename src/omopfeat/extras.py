"""Libraries that only some features need."""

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
