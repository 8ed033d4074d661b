"""Simulated CDMs."""
