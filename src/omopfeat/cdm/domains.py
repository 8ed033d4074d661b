"""The CDM's event tables, as data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Domain:
    """An event table. Its concept, source and date columns follow from `prefix` and `date`."""

    name: str
    table: str
    prefix: str
    date: str
    has_levels: bool = False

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
        Domain("device", "device_exposure", "device", "device_exposure_start_date"),
        Domain("visit", "visit_occurrence", "visit", "visit_start_date"),
    )
}

LEVELS = {
    "high": (45876384, 4328749),
    "low": (45881666, 4267416),
    "normal": (45884153, 4069590),
    "abnormal": (45878745, 4135493),
}
"""The answer concepts that flag each level. The first of them stands for the level in SQL."""

FIRST_LOCAL_CONCEPT = 2_000_000_000
