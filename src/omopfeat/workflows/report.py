"""`report`: a run as one HTML file."""

import os
from pathlib import Path

from omopfeat.files.private import private_file
from omopfeat.progress import step
from omopfeat.results.runs import Run
from omopfeat.workflows.output import output_folder

FILE_NAME = "report.html"


def write_report(
    run: Run, out: str | os.PathLike[str] = ".", *, min_cell_count: int | None = None
) -> Path:
    """Write a run's report, and return its path.

    `out` is a file whose name ends in .html, or a folder for `report.html`. `min_cell_count`
    replaces the study's.
    """
    # matplotlib is slow to load, and a run without --out never needs it.
    from omopfeat.report.page import page, view_of

    view, path = view_of(run, min_cell_count), Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        path /= FILE_NAME
    output_folder(path.parent)
    with step("Drawing the report"), private_file(path) as draft:
        draft.write_text(page(view), "utf-8")
    return path
