extends: _base.yaml
description: How many exposures does a canary of ordinary tokens need?
task: {pool: common, rare: 0, filler_every: null, canaries: 8, repeats: [1, 2, 4, 8, 16, 32, 64], start: 100, window: 900}
training:
  steps: 1100
  batch_size: 16
  checkpoints: [100, 1100]
  # At a constant rate, canaries of ordinary tokens are overwritten before the audit.
  schedule: {type: linear_decay, warmup: 50, start: 0.5}
analyses:
  factors: {type: memory_factors}
claims:
  repeats_drive_memorisation:
    says: The distance falls with each doubling of the exposures.
    paper: from 58.6 of 64 when seen once to 10.7 at 1000 or more (the authors' table)
    value: {of: factors.repeats_slope, where: {group: trained}}
    control: {of: factors.repeats_slope, where: {group: unseen}}
    expect: {below: -0.5}
figures:
  repeats: {type: curves, of: factors.by_repeats, x: exposures, color: group, log: x}
