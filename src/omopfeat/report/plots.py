"""The plots. Each is a list of panels, and a panel is a function that draws on one Axes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from scipy import sparse

from omopfeat.evaluation.metrics import Method
from omopfeat.report import bands
from omopfeat.report.table import number
from omopfeat.report.verdict import COMPARED, rival
from omopfeat.report.view import METRIC_NAMES, Interval, View, variant_name

Panel = Callable[[Axes], None]

MOST_PANELS = 11
LONG_SEGMENT = 0.15
INK, GREY, BLUE = "#1c2733", "#8592a0", "#0072b2"
# Okabe and Ito's palette, which holds up in colour blindness. Markers tell methods apart in print.
_COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f6bb3")
_MARKERS = "os^vP<>ph"
_BASELINE_MARKERS = "DXd+x"


def differences(view: View) -> list[Panel]:
    if (baseline := rival(view)) is None:
        return []

    def draw(ax: Axes) -> None:
        gains = [view.difference(baseline, metric) for metric in COMPARED]
        _dots(ax, range(len(gains)), gains, {"color": BLUE, "marker": "o"}, size=8)
        reach = 1.15 * np.nanmax([0.05, *np.abs(gains).flat])
        ax.axvline(0, color=INK, linewidth=1)
        ax.set(xlim=(-reach, reach), xlabel="← query is better  |  model is better →")
        _rows(ax, [METRIC_NAMES[metric] for metric in COMPARED])
        # The mark of a circular baseline must survive a long name.
        name = _text(view.query(baseline[0]), 22) + "\n(circular)" * (baseline[0] in view.circular)
        ax.set_title(("Model minus\n" if len(name) > 12 else "Model minus ") + name)

    return [draw]


def precision_recall(view: View) -> list[Panel]:
    def draw(window: str, ax: Axes) -> None:
        for key in _compared(view):
            if key[1] != window:
                continue
            style = _style(view, key[0])
            if key in view.models and len(curve := bands.points(view, key)) > 2:
                _coarse(ax, curve["recall"], curve["precision"], style["color"])
            point = view.metric(key, "recall")[0], view.metric(key, "precision")[0]
            ax.plot(*point, **style, markeredgecolor=style["color"], clip_on=False, zorder=3)
            if key == view.chosen:
                ax.plot(*point, **_CHOSEN, clip_on=False, zorder=4)
        _square(ax, "Recall", "Precision", f"Window {_text(window)}")

    windows = _limited(view, view.windows)
    legend = partial(_legend, view, _methods([*view.models, *view.baselines]), True)
    return [*(partial(draw, window) for window in windows), legend]


def has_lines(view: View) -> bool:
    """Whether `precision_recall` draws any model as a curve."""
    windows = _limited(view, view.windows)
    return any(len(bands.points(view, key)) > 2 for key in _compared(view) if key[1] in windows)


def roc(view: View) -> list[Panel]:
    def draw(ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        auroc = f"True AUROC {number(view.metric(view.chosen, 'auroc')[0])}"
        _coarse(ax, 1 - curve["specificity"], curve["recall"], BLUE, auroc)
        for key in filter(None, [view.chosen, rival(view)]):
            point = 1 - view.metric(key, "specificity")[0], view.metric(key, "recall")[0]
            chosen = key == view.chosen
            label = "Threshold in use" if chosen else _name(view, key[0], 18)
            ax.plot(*point, **(_CHOSEN if chosen else _style(view, key[0])), label=label)
        ax.legend(loc="lower right")
        _square(ax, "1 \N{MINUS SIGN} specificity", "Recall", "ROC curve, coarsened")

    curve = bands.points(view, view.chosen)
    return [draw] if len(curve) > 2 else []


def calibration(view: View) -> list[Panel]:
    def draw(ax: Axes) -> None:
        shares = bands.calibration(curve)
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        ax.plot(shares["predicted"], shares["observed"], "o-", color=BLUE, clip_on=False)
        top = min(1, 1.2 * shares.max(axis=None))
        _square(ax, "Mean predicted probability", "Share who are cases", "Calibration", top)

    curve = bands.points(view, view.chosen)
    return [draw] if len(curve) > 2 else []


def effects(view: View) -> list[Panel]:
    """AUPRC by window, and by variant in each window that has several."""

    def draw(title: str, rows: dict[str, list[Method]], ax: Axes) -> None:
        offsets = np.linspace(-0.4, 0.4, len(methods) + 2)[1:-1]
        for method, offset in zip(methods, offsets, strict=True):
            own = [(n, k) for n, keys in enumerate(rows.values()) for k in keys if k[0] == method]
            values = [view.metric(key, "auprc") for _, key in own]
            _dots(ax, [n + offset for n, _ in own], values, _style(view, method), size=4)
        _rows(ax, list(rows))
        ax.set(xlabel="AUPRC", title=title)
        ax.set_xlim(left=0, right=min(1.02, ax.get_xlim()[1] * 1.1))

    methods, panels = _methods(view.models), list[Panel]()
    by_window = _grouped(_usual(view), lambda key: key[1])
    if len(by_window) > 1:
        shown = {window: by_window[window] for window in _limited(view, list(by_window))}
        panels.append(partial(draw, "By window", shown))
    for window in _limited(view, view.windows):
        own = [key for key in view.models if key[1] == window]
        if len(by_variant := _grouped(own, lambda key: variant_name(key[2]))) > 1:
            panels.append(partial(draw, f"By variant, in {_text(window, 16)}", by_variant))
    return [*panels, partial(_legend, view, methods, False)] if panels else []


def lead_time(view: View) -> list[Panel]:
    def draw(metric: str, ax: Axes) -> None:
        for method, keys in lines.items():
            days = [view.lead_windows[key[1]] for key in keys]
            value, low, high = np.array([view.metric(key, metric) for key in keys]).T
            style = _style(view, method)
            ax.plot(days, value, color=style["color"], marker=style["marker"], markersize=4)
            if method == view.chosen[0]:
                ax.fill_between(days, low, high, color=style["color"], alpha=0.15, linewidth=0)
        ax.set(xlabel="Lead time in days", ylabel=METRIC_NAMES[metric], ylim=(0, 1.02))
        ax.set_title(f"{METRIC_NAMES[metric]} by lead time")

    led = [key for key in [*_usual(view), *view.baselines] if key[1] in view.lead_windows]
    lines = _grouped(sorted(led, key=lambda key: view.lead_windows[key[1]]), lambda key: key[0])
    if len({key[1] for key in led}) < 2:
        return []
    legend = partial(_legend, view, list(lines), False)
    return [partial(draw, "auroc"), partial(draw, "auprc"), legend]


def risk_by_age(view: View) -> list[Panel]:
    """In a study with the CNN, what the chosen model says of someone with no records."""
    if "cnn" not in view.run.study.training.models:
        return []
    from omopfeat.models.modelfile import ModelFile  # slow to load, and only needed here

    model = ModelFile.from_bytes(view.run.model_file).model
    own = model.columns[model.columns["domain"] == "demographic"]
    age, sexes = own.index[own["key"] == "age"], own.loc[own["key"] == "sex", "level"]
    if age.empty:
        return []
    # Whole decades, so that neither end is a person's age.
    low, high = view.entries["age"].dropna().quantile([0.05, 0.95]) // 10 * 10
    ages = np.arange(low, high + 11)

    def draw(ax: Axes) -> None:
        lines = {_text(sex): [column] for column, sex in sexes.items()} or {"anyone": []}
        for (name, columns), colour in zip(lines.items(), cycle(_COLOURS)):
            X = sparse.lil_matrix((len(ages), len(model.columns)))
            X[:, age], X[:, columns] = ages[:, None], 1
            ax.plot(ages, model.predict(X), color=colour, label=name.capitalize())
        ax.axhline(model.threshold, color=GREY, linestyle=":", label="Threshold in use")
        ax.set(xlabel="Age", ylabel="Probability", title="With no records", ylim=(0, 1.02))
        ax.legend()

    return [draw]


PLOTS = {
    plot.__name__: plot
    for plot in (differences, precision_recall, roc, calibration, effects, lead_time, risk_by_age)
}

_CHOSEN: dict[str, Any] = {
    "marker": "o",
    "markersize": 13,
    "markerfacecolor": "none",
    "color": INK,
    "linestyle": "",
}


def usual_variant(view: View) -> str:
    """The variant in which windows are compared: the first that the most of them have."""
    variants = [variant for _, _, variant in view.models]
    return max(dict.fromkeys(variants), key=variants.count)


def _usual(view: View) -> list[Method]:
    variant = usual_variant(view)
    return [key for key in view.models if key[2] == variant]


def _compared(view: View) -> list[Method]:
    return list(dict.fromkeys([*_usual(view), view.chosen, *view.baselines]))


def _limited(view: View, windows: list[str]) -> list[str]:
    kept = sorted(windows, key=lambda window: window != view.chosen[1])[:MOST_PANELS]
    return [window for window in windows if window in kept]


def _grouped(keys: Sequence[Method], by: Callable[[Method], str]) -> dict[str, list[Method]]:
    groups: dict[str, list[Method]] = {}
    for key in keys:
        groups.setdefault(by(key), []).append(key)
    return groups


def _methods(keys: Sequence[Method]) -> list[str]:
    return list(dict.fromkeys(method for method, _, _ in keys))


def _style(view: View, method: str) -> dict[str, Any]:
    if method in (rules := _methods(view.baselines)):
        colour, marker = INK, _BASELINE_MARKERS[rules.index(method) % len(_BASELINE_MARKERS)]
    else:
        n = _methods(view.models).index(method)
        colour, marker = _COLOURS[n % len(_COLOURS)], _MARKERS[n % len(_MARKERS)]
    return {"color": colour, "marker": marker, "linestyle": ""}


def _legend(view: View, methods: list[str], chosen: bool, ax: Axes) -> None:
    entries = [(_name(view, method), _style(view, method)) for method in methods]
    entries += [("Chosen model", _CHOSEN)] * chosen
    handles = [Line2D([], [], **style) for _, style in entries]
    size = min(10, 130 / len(entries))
    ax.legend(handles, [name for name, _ in entries], loc="upper left", fontsize=size)
    ax.set_axis_off()


def _coarse(ax: Axes, x: pd.Series, y: pd.Series, colour: str, label: str = "") -> None:
    """A curve whose long segments are dashed, since the true one may pass far from them."""
    ax.plot(x, y, color=colour, linestyle="--", linewidth=1, label=label)
    points = np.column_stack([x, y])
    segments = np.stack([points[:-1], points[1:]], axis=1)
    short = np.hypot(*np.diff(points, axis=0).T) <= LONG_SEGMENT
    ax.add_collection(LineCollection(list(segments[short]), colors=colour, linewidths=1.5))


def _dots(
    ax: Axes, rows: Sequence[float], values: Sequence[Interval], style: dict[str, Any], size: int
) -> None:
    value, low, high = np.reshape(values, (-1, 3)).T
    ax.hlines(rows, low, high, color=style["color"], linewidth=size / 4)
    ax.plot(value, rows, color=style["color"], marker=style["marker"], markersize=size, ls="")


def _rows(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), [_text(name, 20) for name in names])
    ax.tick_params(axis="y", labelsize=min(9.5, 170 / len(names)))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(False, axis="y")


def _square(ax: Axes, x: str, y: str, title: str, top: float = 1) -> None:
    ax.set(xlim=(0, 1.02 * top), ylim=(0, 1.02 * top), xlabel=x, ylabel=y, title=title)


def _name(view: View, method: str, longest: int = 24) -> str:
    circular = " (circular)" * (method in view.circular)
    return _text(view.name(method).removesuffix(circular), longest) + circular


def _text(name: str, longest: int = 24) -> str:
    """A name that fits a panel, and that matplotlib will not read as mathematics."""
    name = "".join(each if each.isprintable() else " " for each in name)
    return (name if len(name) <= longest else name[: longest - 1] + "…").replace("$", r"\$")
