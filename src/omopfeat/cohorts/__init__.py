"""Entries, labels and baselines."""
