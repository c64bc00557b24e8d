"""The International Brain Laboratory's biased-block task, as Schaeffer et al. (2020) posed it to RNNs."""
