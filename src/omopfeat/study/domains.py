"""The CDM's event tables, as data. A new domain is one line of `DOMAINS`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    """An event table. Its concept, source and date columns follow from `prefix` and `date`."""

    name: str
    table: str
    prefix: str
    date: str
    has_levels: bool = False
    is_default: bool = True
    """Whether it gives features to a study that names no domains."""

    def columns(self) -> dict[str, str]:
        """The CDM's column behind each name that the templates use."""
        return {
            "person_id": "person_id",
            "concept_id": f"{self.prefix}_concept_id",
            "event_date": self.date,
            "source_concept_id": f"{self.prefix}_source_concept_id",
            "source_value": f"{self.prefix}_source_value",
        }


DOMAINS = {
    domain.name: domain
    for domain in (
        Domain("condition", "condition_occurrence", "condition", "condition_start_date"),
        Domain("drug", "drug_exposure", "drug", "drug_exposure_start_date"),
        Domain("procedure", "procedure_occurrence", "procedure", "procedure_date"),
        Domain("observation", "observation", "observation", "observation_date"),
        Domain("measurement", "measurement", "measurement", "measurement_date", has_levels=True),
        Domain(
            "device", "device_exposure", "device", "device_exposure_start_date", is_default=False
        ),
        Domain("visit", "visit_occurrence", "visit", "visit_start_date", is_default=False),
    )
}
