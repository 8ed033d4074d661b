"""Loading files into a CDM."""
