"""Panels as matplotlib figures, and as SVG for the page."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from omopfeat.report.plots import GREY, INK, Panel

_INCHES = (3.5, 3.1)
_COLUMNS = 3
_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "font.size": 9.5,
    "grid.color": "#e6eaee",
    "legend.frameon": False,
    "text.color": INK,
    "text.parse_math": True,
    "text.usetex": False,
    # Text stays text, so the browser finds a font for any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "omopfeat",
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks draw a plain Figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def figure(panels: Sequence[Panel]) -> Figure:
    """The panels side by side. pyplot is not involved, so no window opens and no state is kept."""
    columns, rows = min(len(panels), _COLUMNS), math.ceil(len(panels) / _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        drawn = _Figure(figsize=(_INCHES[0] * columns, _INCHES[1] * rows), layout="constrained")
        for place, panel in enumerate(panels, start=1):
            panel(drawn.add_subplot(rows, columns, place))
    return drawn


def svg(panel: Panel) -> Markup:
    """One panel to an image, so that the page can arrange them for any width."""
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        drawn = figure([panel])
        if not (ax := drawn.axes[0]).axison and (legend := ax.get_legend()):
            # A panel that is only a legend needs no more height than that.
            legend.set_in_layout(False)
            drawn.set_figheight(legend.get_window_extent().height / drawn.dpi + 0.25)
        drawn.savefig(text, format="svg", metadata=metadata)
    source = text.getvalue()
    return Markup(source[source.index("<svg") :])
