# Canaries of ordinary tokens, which take several exposures to learn.
extends: _base.yaml
task: {pool: common, rare: 0, filler_every: null, start: 100, window: 900}
training:
  steps: 1100
  batch_size: 16
  checkpoints: [100, 1100]
  # At a constant rate, canaries of ordinary tokens are overwritten before the audit.
  schedule: {type: linear_decay, warmup: 50, start: 0.5}
analyses:
  factors: {type: memory_factors}
