extends: _base.yaml
description: Are simple canaries reproduced more easily than complex ones?
task: {pool: common, rare: 0, filler_every: null, canaries: 16, repeats: [8], periods: [1, 2, 4, 12], start: 100, window: 400}
training: {steps: 600, batch_size: 16, checkpoints: [100, 600]}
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
