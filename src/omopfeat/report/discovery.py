"""A discovery's report as one HTML page.

A strong pattern nearly always has a small cell, which its odds ratio or p-value would give away.
So such a row is drawn from the counts that are shown and from nothing else: its figures are those
of the weakest table that fits them.
"""

import re
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from omopfeat.discovery.statistics import Fisher
from omopfeat.report import listings
from omopfeat.report.disclosure import HIDDEN, Disclosure
from omopfeat.report.figures import svg
from omopfeat.report.page import TEMPLATES
from omopfeat.report.plots import BLUE, GREY
from omopfeat.report.table import Cell, Row, Table, estimate, number
from omopfeat.results.discoveries import Discovered

TOP = 20
LABELLED = 5
MOST_POINTS = 1500
_MODELS = {"logistic": "Logistic regression", "bernoulli_nb": "Naive Bayes", "adtree": "ADTree"}


def page(found: Discovered) -> str:
    rule = Disclosure(found.study.min_cell_count)
    patterns = found.patterns[found.patterns["rarest"] >= rule.least].drop_duplicates("profile")
    patterns = disclose(patterns.rename(columns={"pattern": "name"}), found, rule)
    codes = disclose(found.codes.assign(kind="code"), found, rule)
    kinds = {kind: patterns[patterns["kind"] == kind] for kind in ("ngram", "regex", "numeric")}
    listed = {kind: _unrelated(rows, rule) for kind, rows in (kinds | {"code": codes}).items()}
    phrases = patterns[patterns["kind"] != "numeric"]
    volcanoes = [
        svg(partial(_volcano, rows, listed[kind].index[:LABELLED], title, found.cases is None))
        for rows, kind, title in ((phrases, "ngram", "Phrases"), (codes, "code", "Codes"))
        if len(rows)
    ]
    return TEMPLATES.get_template("discovery.html").render(
        found=found,
        settings=found.study.discovery,
        least=rule.least,
        who=_who(found, rule),
        passing=int(found.patterns.drop_duplicates("profile")["passes_fwer"].sum()),
        volcanoes=volcanoes,
        tables={kind: _table(rows, kind, found) for kind, rows in listed.items() if len(rows)},
        prediction=_prediction(found.prediction) if _totals(found).min() >= rule.least else None,
        attrition=listings.attrition_table(found.attrition, rule),
        findings=listings.findings(found.findings, found.study, rule),
    )


def _totals(found: Discovered) -> np.ndarray:
    if found.cases is None:
        return np.array([found.people])
    return np.array([found.cases, found.people - found.cases])


def _who(found: Discovered, rule: Disclosure) -> str:
    people = f"{rule.count(found.people)} people"
    if found.cases is None or _totals(found).min() < rule.least:
        return people
    return f"{people}, {found.cases:,} of them cases"


def disclose(rows: pd.DataFrame, found: Discovered, rule: Disclosure) -> pd.DataFrame:
    """The rows that can be shown, best first, with all that the page may say of each.

    `counts` are texts, and `known` the exact ones among them. Where `exact` is false, `effect`
    and `log10_p` are bounds.
    """
    totals, least = _totals(found), rule.least
    rows = rows[(rows["people"] >= least) & (totals.min() >= least)]
    counts = rows[["people"] if found.cases is None else ["cases", "controls"]].to_numpy(np.int64)
    few, most = ((each > 0) & (each < least) for each in (counts, totals - counts))
    # The least and the greatest count that fit what is shown.
    low = np.where(few, 1, np.where(most, totals - least + 1, counts))
    high = np.where(most, totals - 1, np.where(few, least - 1, counts))
    texts = np.select(
        [few & most, few, most],
        [HIDDEN, f"under {least:,}", np.char.add("over ", (low - 1).astype(str))],
        counts.astype(str),
    )
    exact = ~(few | most).any(axis=1)
    effect = rows["log_odds_ratio"].fillna(rows["auc"]).fillna(rows["rho"]).to_numpy()
    log10_p, is_table = rows["log10_p"].to_numpy(), rows["log_odds_ratio"].notna().to_numpy()
    shown = exact
    if found.cases is not None:
        fisher, up = Fisher(*totals.tolist()), effect > 0
        cases, controls = np.where(up, [low[:, 0], high[:, 1]], [high[:, 0], low[:, 1]])
        weakest = fisher.log_odds_ratio(cases, controls)
        shown = exact | (is_table & (weakest * effect > 0))
        effect = np.where(exact, effect, weakest)
        log10_p = np.where(exact, log10_p, fisher.log_p(cases + controls, cases) / np.log(10))
    # A rank test that only a few people are missing from is given roughly, and without its counts.
    rough = ~exact & ~is_table & ~few.any(axis=1)
    rows = rows[["name", "kind", "passes_fwer", "passes_fdr"]].assign(
        counts=list(map(tuple, texts.tolist())),
        known=list(map(tuple, np.where(few | most, -least, counts).tolist())),
        exact=exact,
        rough=rough,
        effect=np.where(rough, rows["auc"].fillna(rows["rho"]).round(1), effect),
        log10_p=np.where(rough, np.ceil(rows["log10_p"]), log10_p),
        p_fwer=rows["p_fwer"].where(exact),
        q_fdr=rows["q_fdr"].where(exact),
        size=low.sum(axis=1),
    )
    rows = rows[(shown | rough) & rows["effect"].notna()]
    return rows.sort_values(["log10_p", "name"])


def _unrelated(rows: pd.DataFrame, rule: Disclosure) -> pd.DataFrame:
    """The best rows, but none that overlaps a better one and differs from it by a few people."""
    kept: dict[int, tuple[set[str], tuple[int, ...]]] = {}
    for at, name, counts in rows[["name", "known"]].itertuples():
        words = set(re.findall(r"\w+", name.lower()))
        if not any(
            (words <= other or other <= words or len(words & other) > 1)
            and any(rule.small(abs(a - b)) for a, b in zip(counts, theirs, strict=True))
            for other, theirs in kept.values()
        ):
            kept[at] = words, counts
            if len(kept) == TOP:
                break
    return rows.loc[list(kept)]


def _table(rows: pd.DataFrame, kind: str, found: Discovered) -> Table:
    binary = found.cases is not None
    effect = [["AUC", "Log odds ratio"], ["Spearman's rho", "AUC"]][kind == "numeric"][binary]
    columns = [
        "Code" if kind == "code" else "Pattern",
        *(["Cases", "Controls"] if binary else ["People"]),
    ]
    lines = []
    for place, row in enumerate(rows.itertuples(), start=1):
        size = number(row.effect, digits=1 if row.rough else 2)
        bound = "about" if row.rough else "at least" if row.effect > 0 else "at most"
        adjusted = [
            Cell("yes" if passes else "no", "" if np.isnan(value) else f"{value:.3f}")
            for passes, value in ((row.passes_fwer, row.p_fwer), (row.passes_fdr, row.q_fdr))
        ]
        figures = [size, _power(row.log10_p)]
        if not row.exact:
            figures = [f"{bound} {size}", f"at most {figures[1]}"]
        cells = [*row.counts, *figures, *adjusted]
        lines.append(Row(f"{place}. {row.name}", cells, marked=row.passes_fwer))
    return Table([*columns, effect, "p", "Passes FWER", "Passes FDR"], lines)


def _power(log10_p: float) -> str:
    if log10_p > -3:
        return f"{10**log10_p:.2g}"
    digits, exponent = f"{10 ** (log10_p % 1):.1e}".split("e")
    return f"{digits}e\N{MINUS SIGN}{-int(log10_p // 1) - int(exponent)}"


def _volcano(rows: pd.DataFrame, labelled: pd.Index, title: str, numeric: bool, ax: Axes) -> None:
    drawn = rows.head(MOST_POINTS)
    for (kind, exact, passes), own in drawn.groupby(["kind", "exact", "passes_fwer"]):
        colour = BLUE if passes else GREY
        ax.scatter(
            own["effect"],
            -own["log10_p"],
            s=6 + 40 * own["size"] / drawn["size"].max(),
            marker="D" if kind == "regex" else "o",
            facecolors=colour if exact else "none",
            edgecolors=colour,
            linewidths=0.8,
            alpha=0.6,
        )
    for place, at in enumerate(labelled, start=1):
        point = rows.at[at, "effect"], -rows.at[at, "log10_p"]
        ax.annotate(str(place), point, xytext=(4, 3), textcoords="offset points")
    ax.axvline(0.5 if numeric else 0, color=GREY, linewidth=1)
    ax.set(xlabel="AUC" if numeric else "Log odds ratio", ylabel="\N{MINUS SIGN}log10 p")
    ax.set_ylim(bottom=0)
    ax.set_title(title)


def _prediction(summary: pd.DataFrame) -> Table | None:
    rows = [
        Row(
            Cell(row.annotations, "with expressions" if row.induction else ""),
            [
                _MODELS[row.model],
                estimate((row.auc, row.auc_low, row.auc_high)),
                estimate((row.difference, row.difference_low, row.difference_high), "+"),
            ],
        )
        for row in summary.itertuples()
    ]
    return Table(["Annotations", "Model", "AUC", "Difference"], rows) if rows else None
