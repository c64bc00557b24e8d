"""Nonparametric clustering: the Recursive CRP (Schaeffer et al., 2021) and the methods it is set against."""
