"""Streams of points to cluster."""
