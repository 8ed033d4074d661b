"""The ICD code of each record, and the category, section and chapter above it."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from omopfeat.cdm import vocabulary
from omopfeat.cdm.codings import Coding, IcdReader
from omopfeat.cdm.reader import Cdm
from omopfeat.errors import InputError
from omopfeat.study.codes import ICD_SHAPES, Icd, IcdSystem
from omopfeat.study.domains import Domain
from omopfeat.warehouse import concurrently

SYSTEM_NAMES = {"icd9": "ICD-9", "icd10": "ICD-10"}


class Node(NamedTuple):
    """A code or a range of codes. The title is empty where none is known."""

    code: str
    title: str


@dataclass(frozen=True)
class IcdCoding:
    """Records that are coded alike, with their node at each level: "chapter" down to "code"."""

    coding: Coding
    system: IcdSystem
    levels: dict[str, Node]


def icd_codings(cdm: Cdm, site: Icd, fetch: Callable[..., pa.Table]) -> list[IcdCoding]:
    """The ICD-coded records of some people, from every event table. `fetch` is `among` them."""
    values = {
        "changeover": site.changeover,
        "vocabularies": list(vocabulary.ICD_VOCABULARIES),
        "shape": f"^({'|'.join(ICD_SHAPES.values())})",  # the reader decides what may follow
    }

    def scan(domain: Domain) -> list[tuple[Coding, str]]:
        rows = fetch("features/icd_codings.sql", domain=domain, **values).to_pylist()
        unnamed = {"name": None, "source_name": None}
        return [(Coding.from_row(domain.name, row | unnamed), row["category"]) for row in rows]

    candidates = [row for rows in concurrently(cdm.session, scan, cdm.domains()) for row in rows]
    reader = IcdReader(vocabulary.icd_concepts(cdm, {first for _, first in candidates}), site)
    # Of the editions that have a code, the one with the least id names it.
    concepts = sorted(reader.concepts, key=lambda concept: -concept.concept_id)
    names = {(concept.system, concept.code): concept.name for concept in concepts}

    found = []
    for coding in sorted((coding for coding, _ in candidates), key=lambda c: (c.domain, c.key)):
        code, systems = reader.read(coding)
        # As in code sets: ICD-10-CM's V codes have seven characters, so a short dotted one is
        # taken for the ICD-9 code that it spells.
        is_dotted_v = code.startswith("V") and "." in coding.source_value
        if len(systems) > 1 and is_dotted_v and ("icd9", code) in names:
            systems = ["icd9"]
        if len(systems) > 1:
            raise InputError(
                f"The source value {coding.source_value!r} can be ICD-9 or ICD-10, and nothing in "
                'its records says which. Add [icd] to the study, with system = "icd9", system = '
                '"icd10" or changeover = 2015-10-01; or load a vocabulary with the ICD concepts.'
            )
        for system in systems:
            category = code[: 4 if system == "icd9" and code.startswith("E") else 3]
            if ranges := ranges_of(system, category):
                dotted = f"{category}.{code.removeprefix(category)}".rstrip(".")
                levels = {
                    "category": Node(category, names.get((system, category), "")),
                    "code": Node(dotted, names.get((system, code), "")),
                }
                found.append(IcdCoding(coding, system, ranges | levels))
    return found


@cache
def ranges_of(system: IcdSystem, category: str) -> dict[str, Node]:
    """A category's "chapter" and "section", or nothing if it is no category of the system.

    Other editions have categories that the US one lacks. Such a category goes to the chapter that
    has its letter, and what a chapter has outside its sections counts as one more section.
    """
    tables = _tables()
    chapters, filed = tables[system]["chapter"], tables["filed_with"].get(category, category)
    alike = [Node(*each) for each in chapters.items() if category[:1] in _initials(each[0])]
    chapter = _holding(chapters, filed) or (alike[-1] if alike else None)
    if chapter is None:
        return {}
    rest = Node(chapter.code, f"{chapter.title}, in no section")
    return {"chapter": chapter, "section": _holding(tables[system]["section"], filed) or rest}


def _initials(span: str) -> list[str]:
    return [bound[0] for bound in span.split("-")]


def _holding(titles: dict[str, str], category: str) -> Node | None:
    # C7A is a section of its own, though it sorts between C76 and C80.
    for span in (f"{category}-{category}", *titles):
        first, _, last = span.partition("-")
        if span in titles and first <= category <= last:
            return Node(span, titles[span])
    return None


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("icd_ranges.toml").read_text("utf-8"))
