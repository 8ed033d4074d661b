"""Counts of the chapters, classes and ancestors above the recorded codes."""

import pandas as pd

from omopfeat.cdm import hierarchies
from omopfeat.cdm.hierarchies import Hierarchy
from omopfeat.cdm.reader import Cdm
from omopfeat.features.counts import Counting, count_linked
from omopfeat.features.links import Linker
from omopfeat.features.matrix import FeatureMatrix
from omopfeat.features.scans import Scan
from omopfeat.findings import Finding
from omopfeat.progress import step
from omopfeat.study import Study
from omopfeat.study.features import ATC_LEVELS, ICD_LEVELS, ROLLUPS

ATC_LENGTHS = dict(zip(ATC_LEVELS, (1, 3, 4, 5, 7), strict=True))
HIERARCHIES: dict[str, Hierarchy] = {
    **dict.fromkeys(ICD_LEVELS, "icd"),
    **dict.fromkeys(ATC_LEVELS, "atc"),
    "ingredient": "ingredient",
    "ancestor": "ancestor",
}


def count_rollups(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting
) -> dict[str, FeatureMatrix]:
    """A matrix for each window, with a column for every node of the roll-ups that occurs in it."""
    scans, features = link_rollups(cdm, study, rows, counting)
    return count_linked(cdm, rows, counting, scans, features, "Counting roll-ups")


def link_rollups(
    cdm: Cdm, study: Study, rows: pd.DataFrame, counting: Counting
) -> tuple[list[Scan], pd.DataFrame]:
    """The scans that lead from records to the roll-ups' nodes, and those nodes by number."""
    linker, links = Linker(cdm, study.icd, rows, counting), []
    with step("Reading hierarchies"):
        for hierarchy, kind in {HIERARCHIES[kind]: kind for kind in counting.rollups}.items():
            hierarchies.require(cdm, hierarchy, f"The roll-up {kind!r}")
        for kind in counting.rollups:
            own = ROLLUPS[kind]
            for table in [own] if own else [domain.name for domain in counting.tables]:
                links.append(_links(linker, kind, table, study).assign(kind=kind, group=None))
                if counting.wanted is None:
                    _report_left_out(cdm, linker, kind, table, links[-1])
    return linker.scans(pd.concat(links, ignore_index=True).astype({"group": "str"}))


def _links(linker: Linker, kind: str, table: str, study: Study) -> pd.DataFrame:
    if kind in ICD_LEVELS:
        return linker.icd(kind.removeprefix("icd_"))
    if length := ATC_LENGTHS.get(kind):
        return linker.atc(lambda code: code[:length] if len(code) >= length else None)
    depth = study.features.ancestor_depth if kind == "ancestor" else None
    return linker.ancestors(table, HIERARCHIES[kind], depth)


def _report_left_out(cdm: Cdm, linker: Linker, kind: str, table: str, links: pd.DataFrame) -> None:
    """Say what share of the mapped records a hierarchy does not reach."""
    used = linker.used(table)
    if kind in ICD_LEVELS:
        codings = (each.coding for each in linker.icd_codings)
        reached = sum(c.records for c in codings if c.domain == table and c.concept_id)
    else:
        if kind == "ancestor":
            links = links[links["recorded"] != links["concept_id"]]
        reached = sum(used[concept] for concept in links["recorded"].unique().tolist())
    if (total := sum(used.values())) > reached:
        share = 1 - reached / total
        lack = "ICD code" if kind in ICD_LEVELS else f"{kind} above them"
        message = f"{share:.1%} of the {table} records of the cohort's people have no {lack}."
        cdm.note(Finding("warning" if share >= 0.2 else "note", "data", message))
