"""From YAML to validated components: inheritance, sweeps, and the keyed graph of stages."""
