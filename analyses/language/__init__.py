"""Analyses of any language model."""
