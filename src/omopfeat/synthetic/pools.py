"""The numbered concepts of a scenario's pools, with their ICD and ATC codes."""

import itertools
import math
import string
import tomllib
import zlib
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from omopfeat.errors import InputError
from omopfeat.synthetic.scenario import Concept, Lab, Pool, Scenario

SIBLINGS = 4  # codes of a pool in one ICD category, unless its ranges are too narrow for that
PRODUCTS = 2  # drugs of one ingredient
ATC_STEPS = {1: ("01", "02", "03"), 3: ("A", "B"), 4: ("A", "B", "X")}  # by the length so far


def pool_concepts(scenario: Scenario) -> dict[str, Concept]:
    """Each pool's own concept, straight after it its members, and then their ingredients."""
    codes, concepts = _Codes(scenario), {}
    for name, pool in scenario.pools.items():
        title = f"Synthetic {name.replace('_', ' ')}"
        concepts[name] = Concept(name=title, domain=pool.domain)
        ingredients = {
            f"{name}-ingredient-{number}": Concept(
                name=f"{title} ingredient {number}", domain="drug", parent=name, atc=code
            )
            for number, code in enumerate(codes.atc(name, pool), 1)
        }
        parents = itertools.cycle(ingredients or [name])
        icd9, icd10 = (codes.icd(system, name, pool) for system in ("icd9", "icd10"))
        for number in range(1, pool.size + 1):
            key = f"{name}-{number}"
            details: dict[str, Any] = {"parent": next(parents)}
            if pool.domain == "condition":
                details |= {"icd9": next(icd9), "icd10": next(icd10)}
            if pool.domain == "measurement":
                median = 5 + _hash(key) % 200
                bounds = (round(median / math.exp(0.4), 1), round(median * math.exp(0.4), 1))
                details["lab"] = Lab(unit="mg/dL", median=median, spread=0.25, range=bounds)
            if ingredients:
                details["concept_class"] = "Clinical Drug"
            concepts[key] = Concept(name=f"{title} {number}", domain=pool.domain, **details)
        concepts |= ingredients
    return concepts


def _hash(text: str) -> int:
    """Codes are the same for every seed, so that two seeds act as two sites."""
    return zlib.crc32(text.encode())


class _Codes:
    """Deals out codes, outside the ICD categories and ATC codes of the named concepts."""

    def __init__(self, scenario: Scenario) -> None:
        concepts = scenario.concepts.values()
        self._named = {(code or "")[:3] for c in concepts for code in (c.icd9, c.icd10)}
        self._named |= {c.atc for c in concepts if c.atc}
        self._dealt: Counter[str] = Counter()
        self._spare = {
            "icd9": self._spare_codes([str(number) for number in range(240, 740)]),
            "icd10": self._spare_codes([f"{a}{n:02}" for n in range(100) for a in "EFGHIJKLMN"]),
        }

    def _spare_codes(self, categories: list[str]) -> Iterator[str]:
        spare = [category for category in categories if category not in self._named]
        return itertools.cycle(f"{category}.{k:02}" for k in range(100) for category in spare)

    def icd(self, system: str, name: str, pool: Pool) -> Iterator[str]:
        """Codes in the pool's ranges, or else merely ICD-shaped ones outside neoplasms."""
        if not (ranges := getattr(pool, system)):
            return self._spare[system]
        listed = tomllib.loads((files("omopfeat.cdm") / "icd_ranges.toml").read_text("utf-8"))
        first = string.digits + "V" if system == "icd9" else string.ascii_uppercase
        categories = [
            category
            for category in (f"{start}{number:02}" for start in first for number in range(100))
            if category not in self._named
            and all(
                any(span[:3] <= category <= span[-3:] for span in spans)
                for spans in (ranges, listed[system]["section"])
            )
        ]
        if not categories:
            raise InputError(
                f"pools.{name}: {system} holds no real category that [concepts] leaves free. "
                "Widen its ranges."
            )
        categories = sorted(categories, key=_hash)[: math.ceil(pool.size / SIBLINGS)]
        return (f"{c}.{self._next(name, c, system)}" for c in itertools.cycle(categories))

    def atc(self, name: str, pool: Pool) -> Iterator[str]:
        """A code for each ingredient, in the pool's classes by turns."""
        for number in range(math.ceil(pool.size / PRODUCTS) if pool.atc else 0):
            group = pool.atc[number % len(pool.atc)]
            while steps := ATC_STEPS.get(len(group)):
                group += steps[_hash(f"{name} {number} {group}") % len(steps)]
            while (code := f"{group}{self._next(name, group, 'atc') + 1:02}") in self._named:
                pass
            yield code

    def _next(self, name: str, group: str, system: str) -> int:
        """The next free number in a category or class, from 0."""
        key = f"{system} {group}"
        self._dealt[key] += 1
        if self._dealt[key] > 99:
            raise InputError(f"pools.{name}: {group} has no code left. Widen {system}.")
        return self._dealt[key] - 1
