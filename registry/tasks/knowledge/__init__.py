"""Facts that lie on cycles, for studying what editing one does to the rest (Nishi et al., 2025)."""
