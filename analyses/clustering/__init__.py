"""How well, and at what cost, a stream was clustered."""
