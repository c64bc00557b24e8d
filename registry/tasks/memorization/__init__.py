"""Sequences whose memorisation is audited (Duan et al., 2025)."""
