"""`compare`: could chance alone give the difference between two methods of a run?"""

import pandas as pd

from omopfeat.evaluation.randomisation import SHUFFLES, randomisation_test
from omopfeat.results.runs import read_run
from omopfeat.warehouse import Warehouse


def compare(
    run_id: int, first: str, second: str, warehouse: Warehouse, *, shuffles: int = SHUFFLES
) -> pd.DataFrame:
    """Approximate randomisation on a stored run's test entries: one row for each metric.

    A method is `chosen`, or as much of `METHOD:WINDOW:VARIANT` as tells it from the others.
    """
    run = read_run(run_id, warehouse)
    tables = (run.entries, run.predictions, run.flags, run.models)
    return randomisation_test(*tables, first, second, shuffles, run.study.training.seed)
