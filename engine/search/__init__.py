"""Adaptive search: which trials to run, and how far."""
