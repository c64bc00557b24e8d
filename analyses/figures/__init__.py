"""Figures that specs declare: a few general kinds, in one style."""
