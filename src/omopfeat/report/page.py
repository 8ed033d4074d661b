"""The report as one HTML page."""

from typing import Any

import jinja2

from omopfeat.errors import InputError
from omopfeat.report import bands, groups, listings, methods, plots, predictors
from omopfeat.report.disclosure import Disclosure
from omopfeat.report.figures import svg
from omopfeat.report.verdict import verdict
from omopfeat.report.view import View, variant_name
from omopfeat.results.runs import Run

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("omopfeat.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def view_of(run: Run, min_cell_count: int | None = None) -> View:
    least = run.study.min_cell_count if min_cell_count is None else min_cell_count
    if least < 1:
        raise InputError(f"min_cell_count is {least}. Use 1, which hides nothing, or more.")
    return View(run, Disclosure(least))


def page(view: View) -> str:
    return TEMPLATES.get_template("report.html").render(
        _summary(view),
        plots={name: list(map(svg, plot(view))) for name, plot in plots.PLOTS.items()},
        has_lines=plots.has_lines(view),
        variants={part for *_, variant in view.models for part in variant.split("+")},
        most_panels=plots.MOST_PANELS,
        usual_variant=variant_name(plots.usual_variant(view)),
        thresholds=bands.threshold_table(bands.points(view, view.chosen)),
        averages=listings.averages_table(view),
        attrition=listings.attrition_table(view.run.attrition, view.rule),
        characteristics=groups.characteristics(view),
        subgroups=groups.performance(view),
        methods=methods.paragraph(view),
        provenance=methods.provenance_table(view),
    )


def fragment(view: View) -> str:
    """The verdict and the main tables, unstyled, for a notebook."""
    return TEMPLATES.get_template("notebook.html").render(_summary(view))


def _summary(view: View) -> dict[str, Any]:
    return {
        "view": view,
        "verdict": verdict(view),
        "measured_on": methods.measured_on(view),
        "metrics": listings.metrics_table(view),
        **predictors.tables(view),
        "findings": listings.findings(view.run.findings, view.run.study, view.rule),
    }
