# Schaeffer, Khona and Fiete, "No Free Lunch from Deep Learning in Neuroscience", NeurIPS 2022.
task:
  type: path_integration
  steps: 8
  dt: 0.04
  readout: {type: difference_of_softmaxes, cells: 256, sigma: 0.12}
model: {type: rnn, units: 256, activation: relu, recurrent_penalty: 1e-4}
training:
  steps: 2000
  batch_size: 64
  optimizer: {type: adam, lr: 2e-3, betas: [0.9, 0.99]}
  schedule: {type: linear_decay, start: 0.7}
analyses:
  decoding: {type: decoding_error}
  maps: {type: rate_maps, bins: 44}
  grid: {type: grid_scores, maps: maps}
scales:
  quick:
    sweep: {seed: [0, 1]}
  paper:
    resources: {gpus: 0.5, or_less: true}
    task:
      steps: 20
      dt: 0.02
      velocity_gain: 1
      rescale_start: false
      readout: {type: difference_of_softmaxes, cells: 512}
    model.units: 1024
    training:
      steps: 200_000
      batch_size: 200
      log_every: 500
      optimizer: {lr: 1e-4, betas: [0.9, 0.999]}
      schedule: {type: constant}
    analyses.maps.task: {steps: 50}
