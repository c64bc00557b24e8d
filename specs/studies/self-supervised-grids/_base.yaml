# Schaeffer, Khona, Ma, Eyzaguirre, Koyejo and Fiete, "Self-Supervised Learning of Representations for Space
# Generates Multi-Modular Grid Cells", NeurIPS 2023.
task: {type: permuted_walks}
model: {type: transition_rnn}
training:
  steps: 9000
  batch_size: 16
  optimizer: {type: adam, lr: 2e-3, betas: [0.9, 0.99]}
  schedule: {type: linear_decay, start: 0.5}
  clip: 0.1
  log_every: 100
analyses:
  maps: {type: rate_maps, bins: 60, trials: 4000}
  modules: {type: lattice_modules}
  distances: {type: distance_curve}
  torus: {type: torus}
  grid: {type: grid_scores}
sweep:
  seed: [0, 1, 2]
scales:
  paper:
    resources: {gpus: 0.5, or_less: true}
    # Assumed, since the paper does not give them: the MLP's width, the isometry weight and the plateau rule.
    task: {steps: 60, short_steps: 0, shortest: 0}
    model: {units: 128, layers: [256, 256], init_sd: 0.005, learn_start: true}
    training:
      steps: 2_000_000
      batch_size: 130
      accumulate: 2
      log_every: 1000
      optimizer: {type: adamw, lr: 2e-5}
      schedule: {type: plateau, cut: 0.5, patience: 1000}
