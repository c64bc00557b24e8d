"""Mod-Cog (Khona et al., 2023): the 20 tasks of Yang et al. (2019), extended by intervals and sequences."""
