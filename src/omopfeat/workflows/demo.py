"""`demo`: the prostate study on synthetic data, from nothing."""

import os
from pathlib import Path

from omopfeat import resources
from omopfeat.results.runs import Run
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse, connect
from omopfeat.workflows.output import output_folder
from omopfeat.workflows.run import run
from omopfeat.workflows.synth import synth


def demo(
    warehouse: Warehouse | None = None,
    out: str | os.PathLike[str] = "omopfeat-demo",
    *,
    replace: bool = False,
) -> Run:
    """Write the synthetic prostate CDM and run the paper's study on it.

    Without a warehouse, the CDM goes to `demo.duckdb` in `out`, in place of an earlier demo's.
    """
    output_folder(out)
    if warehouse is None:
        warehouse, replace = connect(Path(out) / "demo.duckdb"), True
    synth("prostate", warehouse, replace=replace)
    study = Study.from_file(resources.folder("synthetic_data") / "prostate" / "study.toml")
    return run(study, warehouse, out)
