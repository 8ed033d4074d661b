"""Results as Markdown: one table for each group of cases and engine."""

from benchmarks.cases import PARTS
from benchmarks.runner import ENGINES

SIZES = ("small", "usual", "large")
KEY = ("group", "engine", "case", "way", "size")
MOST_GROWTH = 12


def key(result):
    return tuple(result[name] for name in KEY)


def markdown(results):
    """A cell lists the sizes in order. Of two results for one job, the later counts."""
    found, tables = {key(result): result for result in results}, []
    for group in (group for groups in PARTS.values() for group in groups):
        sizes = [size for size in SIZES if size in group.sizes]
        titles = ("s", "CPU s", "MB", "growth")[: 3 + (len(sizes) > 1)]
        head = ["Case", *(f"{way.upper()} {title}" for way in group.ways for title in titles)]
        for engine in ENGINES:
            rows = []
            for case in group.cases:
                ways = [
                    {size: found.get((group.title, engine, case, way, size)) for size in sizes}
                    for way in group.ways
                ]
                if any(result for way in ways for result in way.values()):
                    rows.append([case, *(cell for way in ways for cell in _cells(way))])
            if rows:
                lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
                lines.insert(1, "|---" * len(head) + "|")
                tables.append(f"**{group.title}, on {engine}**\n\n" + "\n".join(lines))
    return "\n\n".join(tables)


def _cells(by_size):
    """Seconds at every size; CPU and memory at the two largest; the growth between those."""
    results = list(by_size.values())
    cells = [_listed(results, "seconds"), _listed(results[-2:], "cpu"), _listed(results[-2:], "mb")]
    if len(results) == 1:
        return cells
    usual, large = ((result or {}).get("seconds") for result in results[-2:])
    if not (usual and large):
        return [*cells, ""]
    growth = large / usual
    return [*cells, f"**{growth:.1f}, over**" if growth > MOST_GROWTH else f"{growth:.1f}"]


def _listed(results, figure):
    return " / ".join(_figure(result, figure) for result in results) if any(results) else ""


def _figure(result, figure):
    if result is None or "error" in result:
        return "failed" if result else "-"
    value = result[figure]
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
