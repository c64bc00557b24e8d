"""Navigation on a graph that is only ever seen through its paths (Khona et al., 2024)."""
