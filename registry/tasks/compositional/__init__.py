"""Compositions of random functions (Ramesh et al., 2024)."""
