"""Moving through an arena: path integration, its readouts, and recordings of real cells."""
