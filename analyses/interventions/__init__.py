"""Changes to a network that any analysis can run `under`."""
