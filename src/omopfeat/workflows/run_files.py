"""The files that a run writes to its --out folder."""

from pathlib import Path

from omopfeat.files.private import private_file
from omopfeat.results.runs import Run
from omopfeat.workflows.output import write_csv
from omopfeat.workflows.report import write_report


def write_run(result: Run, folder: Path) -> None:
    write_csv(result.metrics, folder / "metrics.csv")
    write_csv(result.flags, folder / "baselines.csv")
    with private_file(folder / "model.omopfeat") as draft:
        draft.write_bytes(result.model_file)
    write_report(result, folder)
