"""The CDM's domains, catalog, vocabulary and code sets."""
