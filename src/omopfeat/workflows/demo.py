"""`demo`: a paper's studies on synthetic data, from nothing."""

import dataclasses
import math
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from omopfeat import resources
from omopfeat.errors import InputError
from omopfeat.features.notes.plan import require_extras
from omopfeat.files.content import MEGABYTE, read_toml
from omopfeat.models.training import require_models
from omopfeat.results.discoveries import Discovered
from omopfeat.results.publishing import Publication
from omopfeat.results.runs import Run
from omopfeat.study import Study
from omopfeat.study.section import Section, suggest
from omopfeat.warehouse import Warehouse, connect
from omopfeat.workflows.compare import compare
from omopfeat.workflows.discover import discover
from omopfeat.workflows.output import output_folder
from omopfeat.workflows.run import run
from omopfeat.workflows.score import score
from omopfeat.workflows.synth import synth
from omopfeat.workflows.train_tagger import train_tagger

DEFAULT = "prostate"
FOLDER = Path("omopfeat-demo")


class Job(Section):
    """A study file, and what is done before and after it runs."""

    file: str
    train_tagger: str | None = None
    """The sentences that the study's tagger learns from."""
    discover: bool = False
    """The study is for `discover`, and not for `run`."""
    compare: tuple[str, str] | None = None
    """Two methods to test against each other."""
    publish: int | None = None
    """The id of the cohort that the chosen model flags."""


class Paper(Section):
    """A table of synthetic_data/papers.toml."""

    scenario: str
    studies: tuple[Job, ...]

    def path(self, file: str) -> Path:
        return resources.folder("synthetic_data") / self.scenario / file


@dataclass(frozen=True, eq=False)
class Demo:
    """What a paper's first study gave. `further` has the same for each of its other studies."""

    run: Run | Discovered
    report: Path
    comparison: pd.DataFrame | None = None
    publication: Publication | None = None
    further: tuple["Demo", ...] = ()


def demo(
    paper: str = DEFAULT,
    warehouse: Warehouse | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    persons: int | None = None,
    replace: bool = False,
) -> Demo:
    """Write a paper's synthetic CDM, and run its studies on it.

    The first study's files go to `out`, and each other's to a folder there that is named after it.
    Without a warehouse, the CDM goes to `demo.duckdb` in `out`, in place of an earlier demo's.
    """
    known = papers()
    if not (plan := known.get(paper)):
        raise InputError(f"There is no demo of {paper!r}. {suggest(paper, [*known])}")
    out = Path(out or (FOLDER if paper == DEFAULT else FOLDER / paper))
    folders = [out, *(out / Path(job.file).stem for job in plan.studies[1:])]
    jobs = [
        (job, _prepare(plan, job, folder), folder)
        for job, folder in zip(plan.studies, folders, strict=True)
    ]
    output_folder(out)
    if warehouse is None:
        warehouse, replace = connect(out / "demo.duckdb"), True
    synth(plan.scenario, warehouse, persons=persons, replace=replace)
    first, *further = (_do(plan, job, study, warehouse, folder) for job, study, folder in jobs)
    return dataclasses.replace(first, further=tuple(further))


def papers() -> dict[str, Paper]:
    listed = read_toml(resources.folder("synthetic_data") / "papers.toml", MEGABYTE)
    return {name: Paper.from_dict(settings) for name, settings in listed.items()}


def _prepare(paper: Paper, job: Job, folder: Path) -> Study:
    """Read a study, and refuse it now if it needs something that is not installed."""
    # Its tagger goes with its other files, since the package's own folder may be read-only.
    study = Study.from_dict(read_toml(paper.path(job.file), MEGABYTE), folder.absolute())
    require_models(study.training)
    require_extras(study)
    return study


def _do(paper: Paper, job: Job, study: Study, warehouse: Warehouse, folder: Path) -> Demo:
    report = folder / "report.html"
    if job.train_tagger:
        train_tagger(paper.path(job.train_tagger), str(study.notes.tagger), warehouse)
    if job.discover:
        return Demo(discover(study, warehouse, folder), report)
    result = run(study, warehouse, folder)
    comparison = publication = None
    if job.compare:
        comparison = compare(result.run_id, *job.compare, warehouse)
    if job.publish is not None:
        # An earlier demo may have left a cohort of another size.
        publication = score(result.run_id, warehouse, job.publish, max_change=math.inf)
    return Demo(result, report, comparison, publication)
