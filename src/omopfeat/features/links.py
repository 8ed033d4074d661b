"""Which recorded concepts and codes count towards which features."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import pandas as pd
import pyarrow as pa

from omopfeat.cdm import hierarchies, vocabulary
from omopfeat.cdm.codesets import Matched
from omopfeat.cdm.hierarchies import Hierarchy
from omopfeat.cdm.icd import SYSTEM_NAMES, IcdCoding, icd_codings
from omopfeat.cdm.people import among
from omopfeat.cdm.reader import Cdm
from omopfeat.features.counts import Counting
from omopfeat.features.matrix import COLUMN_TYPES
from omopfeat.features.scans import Scan
from omopfeat.study.codes import Icd
from omopfeat.study.domains import DOMAINS

RECORD_TYPES = {"table": "str", "recorded": "int64", "coding": "str"}
"""The records at one end of a link: those of a table with a concept and, if given, a coding."""
FEATURE_TYPES = {name: COLUMN_TYPES[name] for name in ("domain", "key", "concept_id", "name")}
LINK_TYPES = RECORD_TYPES | FEATURE_TYPES | {"group": "str"}


class Linker:
    """Makes tables of links, with the columns `LINK_TYPES`, for the records of some people."""

    def __init__(self, cdm: Cdm, site: Icd, rows: pd.DataFrame, counting: Counting) -> None:
        self._cdm, self._site, self._counting = cdm, site, counting
        self._people = rows["person_id"]
        self._used: dict[str, dict[int, int]] = {}

    def used(self, table: str) -> dict[int, int]:
        """The number of records of each concept that the ontology filter keeps."""
        if table not in self._used:
            rows = self._fetch("features/used_concepts.sql", domain=DOMAINS[table])
            pairs = zip(*rows.to_pydict().values(), strict=True)
            self._used[table] = {concept: n for concept, n in pairs if self._keeps(concept)}
        return self._used[table]

    @cached_property
    def icd_codings(self) -> list[IcdCoding]:
        found = icd_codings(self._cdm, self._site, self._fetch)
        return [each for each in found if self._keeps(each.coding.concept_id)]

    def icd(self, level: str) -> pd.DataFrame:
        """ICD codes are conditions, whichever table their records landed in."""
        links = []
        for each in self.icd_codings:
            coding, system, node = each.coding, each.system, each.levels[level]
            key = f"{system}:{level}:{node.code}"
            name = _named(node.title, f"{SYSTEM_NAMES[system]} {node.code}")
            group = f"{system}:{each.levels['chapter'].code}"
            records = (coding.domain, coding.concept_id, coding.key)
            links.append((*records, "condition", key, None, name, group))
        return _table(links)

    def atc(self, cut: Callable[[str], str | None]) -> pd.DataFrame:
        """`cut` gives the class of a drug's ATC code, if it has one."""
        codes, names = self._atc_codes
        return _table(
            ("drug", concept, None, "drug", f"atc:{code}", None, name, "atc")
            for concept, own in codes.items()
            for code in set(map(cut, own))
            if code and (name := _named(names.get(code, ""), f"ATC {code}"))
        )

    def ancestors(self, table: str, hierarchy: Hierarchy, depth: int | None) -> pd.DataFrame:
        pairs = hierarchies.ancestors(self._cdm, self.used(table), hierarchy, depth)
        links = self._to_concepts(table, pairs["concept_id"], pairs["ancestor_id"])
        said = " (ingredient)" if hierarchy == "ingredient" else " (with descendants)"
        return links.assign(key=f"{hierarchy}:" + links["key"], name=links["name"] + said)

    def concepts(self, table: str) -> pd.DataFrame:
        concepts = pd.Series(list(self.used(table)), dtype="int64")
        return self._to_concepts(table, concepts, concepts)

    def scans(
        self, links: pd.DataFrame, taken: Mapping[str, Matched] | None = None
    ) -> tuple[list[Scan], pd.DataFrame]:
        """The scans that count the links' features, and those features, indexed by their numbers.

        Links by concept pass over the records in `taken`.
        """
        if (wanted := self._counting.wanted) is not None:
            links = links[pd.MultiIndex.from_frame(links[["domain", "key"]]).isin(wanted)]
        links = links.assign(feature=links.groupby(["domain", "key"]).ngroup() + 1)
        links = links.drop_duplicates([*RECORD_TYPES, "feature"])
        scans = []
        for (table, by_coding), own in links.groupby(["table", links["coding"].notna()]):
            given = {"concept_id": own["recorded"], "feature": own["feature"]}
            without = [self._counting.excluded.get(DOMAINS[table])]
            if by_coding:
                given["coding"] = own["coding"]
            elif taken:
                without.append(taken.get(table))
            skipped = tuple(filter(None, without))
            scans.append(Scan(DOMAINS[table], skipped, pa.table(given), self._site.changeover))
        features = links.drop_duplicates("feature").set_index("feature").sort_index()
        features = features.assign(level=None).astype(COLUMN_TYPES)
        return scans, features[[*COLUMN_TYPES, "kind", "group"]]

    @cached_property
    def _fetch(self) -> Callable[..., pa.Table]:
        return among(self._cdm, self._people)

    @cached_property
    def _atc_codes(self) -> tuple[dict[int, set[str]], dict[str, str]]:
        return hierarchies.atc_codes(self._cdm, self.used("drug"))

    def _to_concepts(self, table: str, recorded: pd.Series, concept: pd.Series) -> pd.DataFrame:
        key = concept.astype("str")
        names = vocabulary.describe(self._cdm, concept.unique())["name"]
        links = {"table": table, "recorded": recorded, "coding": None, "domain": table, "key": key}
        name = concept.map(names).astype("str").fillna(key)
        described = {"concept_id": concept, "name": name, "group": table}
        return pd.DataFrame(links | described).astype(LINK_TYPES)

    def _keeps(self, concept_id: int) -> bool:
        return self._counting.related is None or concept_id in self._counting.related


def _table(links: Iterable[Sequence[object]]) -> pd.DataFrame:
    return pd.DataFrame(list(links), columns=list(LINK_TYPES), dtype=object).astype(LINK_TYPES)


def _named(title: str, code: str) -> str:
    return f"{title} ({code})" if title else code
