"""The [features] table of a study."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.study.domains import DOMAINS
from omopfeat.study.notes import NOTE_DOMAIN
from omopfeat.study.section import Among, Section, Switch, Text, beside_study

DEFAULT_DOMAINS = tuple(name for name, domain in DOMAINS.items() if domain.is_default)

ICD_LEVELS = ("icd_chapter", "icd_section", "icd_category", "icd_code")
ATC_LEVELS = ("atc1", "atc2", "atc3", "atc4", "atc5")
ROLLUPS: dict[str, str | None] = {
    **dict.fromkeys(ICD_LEVELS, "condition"),
    **dict.fromkeys((*ATC_LEVELS, "ingredient"), "drug"),
    "ancestor": None,
}
"""Each roll-up, which is also its features' kind, with its domain. None is every domain."""


class Ontology(Section):
    """The concepts that are related to those of the code set `seeds`."""

    seeds: Text
    """A code set. Its concepts, its codes and what they map to are the seeds."""
    descendants: Switch = True
    """Keep what lies below the seeds, their siblings and their relatives."""
    siblings: Switch = False
    """Keep the concepts that share a parent with a seed."""
    relationships: tuple[Text, ...] = ()
    """Keep what these values of `relationship_id` lead to in one step."""


class Features(Section):
    """What to count."""

    domains: Annotated[tuple[str, ...], Among("domain", (*DOMAINS, NOTE_DOMAIN))] | None = None
    """The tables to count, which must exist. By default, those of condition, drug, procedure,
    observation and measurement that do."""
    count: Literal["days", "records", "present"] = "days"
    """Distinct dates, records, or 1 for any."""
    normalise: Literal["follow_up", "record_days", "total"] | None = None
    """Divide counts by the years observed, the days with any record, or the sum of all counts."""
    min_prevalence: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.01
    """Models drop a feature that a smaller share of their training people have."""
    demographics: Switch = True
    """Add age at the index date, and sex."""
    exclude: tuple[Text, ...] = ()
    """Code sets whose records are never counted."""
    fallback_ranges: Literal["percentile"] | Path | None = None
    """Ranges for tests that were recorded without one: a file, or the 5th and 95th percentiles."""
    concepts: Switch = True
    """Whether the plain concepts are features, beside any roll-ups."""
    rollups: Annotated[tuple[str, ...], Among("roll-up", (*ROLLUPS,))] = ()
    """Levels of code hierarchies to count."""
    ancestor_depth: Annotated[int, Field(strict=True, ge=1, le=1000)] | None = None
    """How many levels the roll-up "ancestor" climbs. By default, all."""
    grid: bool | Literal["concepts"] = False
    """The code-by-week grid, which the model "cnn" gets without asking. "concepts" makes it of
    plain concepts even where there are ICD and ATC codes."""
    ontology: Ontology | None = None
    """Keep only the concepts that are related to some seeds."""

    @field_validator("fallback_ranges", mode="before")
    @classmethod
    def _a_file_or_percentiles(cls, ranges: Any, info: ValidationInfo) -> Any:
        return ranges if ranges in (None, "percentile") else beside_study(ranges, info)

    @field_validator("grid", mode="before")
    @classmethod
    def _one_message_for_a_grid(cls, grid: Any) -> Any:
        if not isinstance(grid, bool) and grid != "concepts":
            raise ValueError(f'{grid!r} is no kind of grid. Use true, false or "concepts".')
        return grid

    @model_validator(mode="after")
    def _no_setting_without_effect(self) -> Self:
        if self.ancestor_depth and "ancestor" not in self.rollups:
            raise ValueError('ancestor_depth needs "ancestor" in rollups. Add it there.')
        for rollup in self.rollups:
            domain = ROLLUPS[rollup]
            if domain and self.domains is not None and domain not in self.domains:
                raise ValueError(f"the roll-up {rollup!r} needs {domain!r} in domains. Add it.")
        if self.normalise and self.count == "present":
            raise ValueError(
                'normalise divides counts, and count = "present" has none. Remove one.'
            )
        return self
