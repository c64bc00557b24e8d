extends: _laptop.yaml
description: Does any architecture, activation or optimizer make grid cells by itself? The target is the plain
  pair of coordinates. The control is the same network with a difference of softmaxes as its target.
model: {units: 48}
training: {steps: 600}
analyses:
  decoding: {trials: 256}
  maps: {trials: 4000}
sweep:
  readout:
    cases:
      cartesian: {task.readout: {type: cartesian}, sweep: {model.activation: [relu, tanh, sigmoid, linear]}}
      dos: {}  # With ReLU alone.
  model.cell: [plain, lstm, gru, ugrnn]
  optimizer:
    cases:
      adam: {training.optimizer: {type: adam, lr: 1e-2}}
      rmsprop: {training.optimizer: {type: rmsprop, lr: 3e-3}}
      sgd: {training.optimizer: {type: sgd, lr: 0.1, momentum: 0.9}, training.clip: 1}
  seed: [0, 1, 2]
scales:
  paper:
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
confirm:
  seeds: [7, 14]
  claims: [most_integrate, none_makes_grids, few_make_grids]
claims:
  most_integrate:
    statement: 31
    says: Most networks learn to path integrate.
    paper: 65% of Cartesian runs
    value: {of: decoding.error, where: &plain {readout: cartesian}, passes: {below: 0.1}}
    control: {of: decoding.staying_error, where: *plain, passes: {below: 0.1}}
    expect: {above: 0.5}
  none_makes_grids:
    statement: 31
    says: In the median seed, no network that integrates has a grid-like unit, whatever its cell, activation and optimizer.
    value:
      of: grid.share
      where: *plain
      only: &integrating {of: decoding.error, below: 0.1}
      <<: &median_seed {mean_over: [cell, activation, optimizer], reduce: median}
    control: {of: grid.share, where: &control {readout: dos, optimizer: adam}, mean_over: [cell], reduce: median}
    expect: {at_most: 0}
    expect_control: {above: 0.02}  # What the score finds in smoothed noise.
  few_make_grids:
    statement: 31
    says: In the median seed, few of those networks have even one unit with a grid score above 0.8.
    paper: none of the Cartesian runs; under 10% of all
    value: {of: grid.any_unit, where: *plain, only: *integrating, <<: *median_seed}
    control: {of: grid.any_unit, where: *control, mean_over: [cell], reduce: median}
    expect: {below: 0.1}
figures:
  errors: {type: heatmap, title: Decoding error, of: decoding.error, where: *plain, x: activation, y: cell, panels: optimizer}
  best_scores: {type: distribution, title: Each run's best grid score, of: grid.best, x: cell, color: readout}
