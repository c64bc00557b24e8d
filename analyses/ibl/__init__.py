"""Behaviour on the IBL task, and the mechanism behind a network's."""
