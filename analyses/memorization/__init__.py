"""An audit of what a language model has memorised."""
