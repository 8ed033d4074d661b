"""The HTML report, drawn from stored results."""
