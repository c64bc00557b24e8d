"""The registry, the protocols that components follow, and the shipped tasks, models and trainings."""
