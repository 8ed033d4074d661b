"""Concept ids that mean the same in every CDM."""

LEVELS = {
    "high": (45876384, 4328749),
    "low": (45881666, 4267416),
    "normal": (45884153, 4069590),
    "abnormal": (45878745, 4135493),
}
"""The answer concepts that flag each level. The first of them stands for the level in SQL."""

FIRST_LOCAL_CONCEPT = 2_000_000_000
