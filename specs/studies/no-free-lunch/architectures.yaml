extends: _laptop.yaml
description: Does any architecture, activation or optimizer make grid cells by itself? The target is the plain
  pair of coordinates.
task: {readout: {type: cartesian}}
model: {units: 48}
training: {steps: 600}
analyses:
  decoding: {trials: 256}
  maps: {trials: 4000}
sweep:
  model.cell: [plain, lstm, gru, ugrnn]
  model.activation: [relu, tanh, sigmoid, linear]
  optimizer:
    cases:
      adam: {training.optimizer: {type: adam, lr: 1e-2}}
      rmsprop: {training.optimizer: {type: rmsprop, lr: 3e-3}}
      sgd: {training.optimizer: {type: sgd, lr: 0.1, momentum: 0.9}, training.clip: 1}
  seed: [0, 1, 2]
scales:
  paper:
    task.readout: {type: cartesian}
    sweep:
      optimizer:
        cases:
          adam: {training.optimizer: {lr: 1e-4}}
          rmsprop: {training.optimizer: {lr: 1e-4}}
          sgd: {training.optimizer: {lr: 1e-4, momentum: 0}, training.clip: null}
      model.recurrent_init: [glorot_uniform, glorot_normal, orthogonal]
      model.recurrent_dropout: [0, 0.5]
      model.readout_dropout: [0, 0.5]
      model.recurrent_penalty: [0, 1e-4]
claims:
  most_integrate:
    statement: 31
    says: Most networks learn to path integrate.
    paper: 65% of Cartesian runs
    value: {of: decoding.error, passes: {below: 0.1}}
    control: {of: decoding.staying_error, passes: {below: 0.1}}
    expect: {above: 0.5}
  few_make_grids:
    statement: 31
    says: Of the networks that integrate, few have even one unit with a grid score above 0.8.
    paper: none of the Cartesian runs; under 10% of all
    value: {of: grid.any_unit, only: {of: decoding.error, below: 0.1}}
    control: {of: grid.any_unit, experiments: [readouts], where: {readout: dos}}
    expect: {below: 0.1}
figures:
  errors: {type: heatmap, title: Decoding error, of: decoding.error, x: activation, y: cell, panels: optimizer}
  best_scores: {type: distribution, title: Each run's best grid score, of: grid.best, x: cell, color: activation}
