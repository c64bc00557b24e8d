# Khona, Chandra, Ma and Fiete (2023): a ReLU network with no leak, on the Mod-Cog battery.
task: {type: mod_cog, battery: 82}
model: {type: rnn, units: 256, bias: true, init: uniform, self_init: [0, 0.9]}
training:
  steps: 8000
  batch_size: 64
  optimizer: {type: adam, lr: 8e-3, betas: [0.9, 0.99]}
  schedule: {type: linear_decay, start: 0.67}
  clip: 1
  log_every: 50
analyses:
  performance: {type: performance}
sweep:
  seed: [0, 1, 2]
scales:
  quick:
    model.units: 100
    training.steps: 1500
    sweep: {seed: [0]}
  paper:  # Four streams of 16 trials are about 4 x 350 steps.
    resources: {gpus: 0.5, or_less: true}
    task.in_a_row: 16
    model: {units: 2500, self_init: null}
    training:
      steps: 10000
      optimizer: {lr: 1e-3, betas: [0.9, 0.999]}
      schedule: {type: constant}
      clip: null
    sweep: {seed: {range: [15]}}
