extends: _laptop.yaml
description: Do gated cells make grids from the readout that gives the plain network its own?
model: {units: 128, recurrent_penalty: 5e-5}
training: {optimizer: {lr: 4e-3}}
sweep:
  model.cell: [plain, lstm, gru, ugrnn]
  seed: [0, 1, 2]
scales:
  paper:
    model.recurrent_penalty: 1e-4
    sweep:
      model.activation: [relu, tanh]
      model.recurrent_dropout: [0, 0.5]
      model.readout_dropout: [0, 0.5]
      task.readout.sigma: [0.08, 0.09, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17, 0.18, 0.19, 0.2, 0.24, 0.28, 0.32]
      task.readout.surround: [1.5, 2, 2.5, 3, 4]
figures:
  rate_maps: {type: gallery, title: The best-scoring units, of: maps.rate_map, rows: cell, sort_by: grid.score60}
  shares: {type: distribution, of: grid.share, x: cell}
