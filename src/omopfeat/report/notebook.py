"""A run that shows itself in a notebook."""

from dataclasses import fields
from typing import TYPE_CHECKING, Self

from omopfeat.errors import InputError
from omopfeat.results.runs import Run
from omopfeat.study.section import suggest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShownRun(Run):
    """A `Run` with the report's tables and plots. matplotlib is loaded when first needed."""

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(**{field.name: getattr(run, field.name) for field in fields(run)})

    def plot(self, name: str = "precision_recall", min_cell_count: int | None = None) -> "Figure":
        """One of the report's plots: `differences`, `precision_recall`, `roc`, `calibration`,
        `effects`, `lead_time` or `risk_by_age`."""
        from omopfeat.report.figures import figure
        from omopfeat.report.page import view_of
        from omopfeat.report.plots import PLOTS

        if name not in PLOTS:
            raise InputError(f"There is no plot {name!r}. {suggest(name, list(PLOTS))}")
        view = view_of(self, min_cell_count)
        if not (panels := PLOTS[name](view)):
            available = ", ".join(other for other, plot in PLOTS.items() if plot(view))
            raise InputError(
                f"This run has nothing to draw for {name!r}, or too few people for its "
                f"min_cell_count. Choose from: {available}."
            )
        return figure(panels)

    def _repr_html_(self) -> str:
        from omopfeat.report.page import fragment, view_of

        return fragment(view_of(self))
