"""Analyses of how a model navigates a graph."""
