"""Phenotyping on the OMOP Common Data Model."""
