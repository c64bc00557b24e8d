"""Spatial tuning: rate maps, their scores and periods, and the theory that predicts them."""
