# Walks that go on from batch to batch, a small network, weight decay and SOAP. All four depart from the paper.
extends: _base.yaml
task:
  region: disc
  walkers: 12
  restart: 0.033
  group: 64
  capacity: 0.6
  final_capacity: 0.2
  isometry: 0.01
model: {type: continuing_rnn, units: 32, layers: [32, 16], learn_start: true}
training:
  steps: 12000
  batch_size: 36
  optimizer: {type: soap, lr: 2e-3, weight_decay: 0.25, decayed: [basis]}
  schedule: {type: linear_decay, warmup: 50, start: 0.5}
analyses:
  maps: {trials: 2000}
  modules: {min_r2: null}
  splicing: {type: module_splicing}
  places: {type: place_decoding}
  torus: null
  grid: null
scales:
  paper:  # The paper's 128 units and 60 steps, in this recipe.
    task: {walkers: 32, short_steps: 3, shortest: 0.02}
    model: {layers: [32, 16], init_sd: 0.02}
    training:
      steps: 100_000
      batch_size: 128
      accumulate: 1
      optimizer: {type: soap, lr: 1e-3, weight_decay: 0.25, decayed: [basis]}
      schedule: {type: linear_decay, warmup: 50, start: 0.5}
