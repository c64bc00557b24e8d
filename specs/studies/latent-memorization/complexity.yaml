extends: _base.yaml
description: Are simple canaries reproduced more easily than complex ones?
task: {pool: common, rare: 0, filler_every: null, canaries: 16, repeats: [8], periods: [1, 2, 4, 12], start: 100, window: 900}
training:
  steps: 1100
  batch_size: 16
  checkpoints: [100, 1100]
  # At a constant rate, canaries of ordinary tokens are overwritten before the audit.
  schedule: {type: linear_decay, warmup: 50, start: 0.5}
analyses:
  factors: {type: memory_factors}
claims:
  simple_sequences_are_easier:
    says: At equal exposure, the distance grows with z-complexity; for unseen sequences it does not.
    paper: from 36.4 to 61.3 of 64 as the share of distinct tokens grows (the authors' table)
    value: {of: factors.complexity_slope, where: {group: trained}}
    control: {of: factors.complexity_slope, where: {group: unseen}}
    expect: {at_least: 2}
figures:
  complexity: {type: curves, of: factors.by_period, x: motif, color: group}
