"""Trainings, with their optimizers and learning-rate schedules."""
