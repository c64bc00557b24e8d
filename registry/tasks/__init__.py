"""Tasks: where data comes from, and what counts as doing well on it."""
