"""`demo`: the prostate study on synthetic data, from nothing."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from omopfeat import resources
from omopfeat.results.publishing import Publication
from omopfeat.results.runs import Run
from omopfeat.study import Study
from omopfeat.warehouse import Warehouse, connect
from omopfeat.workflows.output import output_folder
from omopfeat.workflows.run import run
from omopfeat.workflows.score import score
from omopfeat.workflows.synth import synth

COHORT_ID = 1


@dataclass(frozen=True, eq=False)
class Demo:
    run: Run
    publication: Publication
    report: Path


def demo(
    warehouse: Warehouse | None = None,
    out: str | os.PathLike[str] = "omopfeat-demo",
    *,
    replace: bool = False,
) -> Demo:
    """Write the synthetic prostate CDM, run the paper's study on it, and publish its cohort.

    Without a warehouse, the CDM goes to `demo.duckdb` in `out`, in place of an earlier demo's.
    """
    output_folder(out)
    if warehouse is None:
        warehouse, replace = connect(Path(out) / "demo.duckdb"), True
    synth("prostate", warehouse, replace=replace)
    study = Study.from_file(resources.folder("synthetic_data") / "prostate" / "study.toml")
    result = run(study, warehouse, out)
    # An earlier release's demo may have left a cohort of another size.
    publication = score(result.run_id, warehouse, COHORT_ID, max_change=math.inf)
    return Demo(result, publication, Path(out) / "report.html")
