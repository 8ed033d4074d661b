"""The [features] table of a study."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from omopfeat.study.section import Section, StudyPath, Text, suggest

DEFAULT_DOMAINS = ("condition", "drug", "procedure", "observation", "measurement")
DOMAIN_NAMES = (*DEFAULT_DOMAINS, "device", "visit", "note")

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
    descendants: bool = True
    siblings: bool = False
    relationships: tuple[Text, ...] = ()
    """Values of `relationship_id`, each followed for one step."""


class Features(Section):
    """What to count."""

    domains: tuple[str, ...] | None = None
    """None asks for those of `DEFAULT_DOMAINS` that the database has."""
    count: Literal["days", "records", "present"] = "days"
    normalise: Literal["follow_up", "record_days", "total"] | None = None
    min_prevalence: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.01
    demographics: bool = True
    exclude: tuple[Text, ...] = ()
    fallback_ranges: Annotated[
        Literal["percentile"] | StudyPath | None, Field(union_mode="left_to_right")
    ] = None
    concepts: bool = True
    """Whether the plain concepts are features, beside any roll-ups."""
    rollups: tuple[str, ...] = ()
    ancestor_depth: Annotated[int, Field(strict=True, ge=1, le=1000)] | None = None
    """How many levels the roll-up "ancestor" climbs. None is all of them."""
    grid: bool | Literal["concepts"] = False
    """The code-by-week grid, which the model "cnn" gets without asking. "concepts" makes it of
    plain concepts even where there are ICD and ATC codes."""
    ontology: Ontology | None = None

    @field_validator("domains", "rollups")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None, info: ValidationInfo) -> tuple[str, ...] | None:
        what, known = (
            ("domain", DOMAIN_NAMES) if info.field_name == "domains" else ("roll-up", ROLLUPS)
        )
        for name in names or ():
            if name not in known:
                raise ValueError(f"unknown {what} {name!r}. {suggest(name, [*known])}")
        return names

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
