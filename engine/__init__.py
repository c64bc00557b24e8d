"""Running experiments: what is missing, how one stage is computed, and where the work goes."""
