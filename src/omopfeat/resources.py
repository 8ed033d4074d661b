"""The data folders that ship with the package."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["sql", "migrations", "synthetic_data"]) -> Path:
    """Find a top-level folder: inside the package in a wheel, beside `src` in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parents[1] / name
