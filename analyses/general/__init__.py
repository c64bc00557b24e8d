"""Analyses of any task, and of any model that exposes activations."""
