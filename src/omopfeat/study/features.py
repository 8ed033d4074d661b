"""The [features] table of a study."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from omopfeat.study.section import Section, StudyPath, Text, suggest

DEFAULT_DOMAINS = ("condition", "drug", "procedure", "observation", "measurement")
DOMAIN_NAMES = (*DEFAULT_DOMAINS, "device", "visit")


class Features(Section):
    """What to count."""

    domains: tuple[str, ...] | None = None
    """None asks for those of `DEFAULT_DOMAINS` that the database has."""
    count: Literal["days", "records", "present"] = "days"
    min_prevalence: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.01
    demographics: bool = True
    exclude: tuple[Text, ...] = ()
    fallback_ranges: Annotated[
        Literal["percentile"] | StudyPath | None, Field(union_mode="left_to_right")
    ] = None

    @field_validator("domains")
    @classmethod
    def _known(cls, domains: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for domain in domains or ():
            if domain not in DOMAIN_NAMES:
                raise ValueError(f"unknown domain {domain!r}. {suggest(domain, [*DOMAIN_NAMES])}")
        return domains
