"""Analyses of what editing a fact does to a model."""
