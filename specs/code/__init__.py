"""Code as an input: reading the user's once, running those bytes, and fingerprinting all that is run."""
