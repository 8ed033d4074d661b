"""A stored run, as `run` returned it."""

from omopfeat.report.notebook import ShownRun
from omopfeat.results import runs
from omopfeat.warehouse import Warehouse


def read_run(run_id: int, warehouse: Warehouse) -> ShownRun:
    """Read a run back from the results schema. In a notebook it shows as tables and plots."""
    return ShownRun.of(runs.read_run(run_id, warehouse))
