"""Entries, sampled controls, labels and baselines."""
