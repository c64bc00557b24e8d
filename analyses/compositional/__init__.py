"""Analyses of how a model composes functions."""
