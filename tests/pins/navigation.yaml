_short: &short {type: gradient, steps: 6, batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.01}}
_walks: &walks {type: path_integration, steps: 6, dt: 0.04}
_rnn: &rnn {type: rnn, units: 16, activation: tanh}

place_cells:
  task: {<<: *walks, readout: {type: difference_of_softmaxes, cells: 32, sigma: 0.3}}
  model: {type: rnn, units: 16, recurrent_penalty: 0.001}
  training: *short
  analyses:
    test: {type: performance}
    decoding: {type: decoding_error, trials: 40}
    maps: {type: rate_maps, trials: 300, bins: 12}
    border: {type: border_scores}
    size: {type: map_dimensionality}
    activity: {type: dimensionality, trials: 40}
    probes: {type: linear_decoding, trials: 40}
    spectrum: {type: target_spectrum, bins: 12}
affine:
  task: {<<: *walks, readout: {type: affine, cells: 8}}
  model: *rnn
  training: {<<: *short, optimizer: {type: sgd, lr: 0.1, momentum: 0.5}, schedule: {type: cosine, warmup: 2}}
cartesian:
  task: {<<: *walks, readout: {type: cartesian}}
  model: {<<: *rnn, cell: lstm}
  training: {<<: *short, optimizer: {type: rmsprop, lr: 0.01}, schedule: {type: linear_decay, start: 0.3}}
polar:
  task: {<<: *walks, readout: {type: polar, cells: 8}}
  model: {<<: *rnn, cell: gru}
  training: {<<: *short, steps: 12, optimizer: {type: adamw, lr: 0.05, weight_decay: 0.5}, schedule: {type: plateau, patience: 1}}
gaussian:
  task: {<<: *walks, readout: {type: gaussian, cells: 16, sigma: 0.3}}
  model: {<<: *rnn, cell: ugrnn}
  training: {<<: *short, clip: 0.1, accumulate: 2}
  analyses: {test: {type: performance}}
difference_of_gaussians:
  task: {<<: *walks, readout: {type: difference_of_gaussians, cells: 64, sigma: 0.2}}
  model: *rnn
  training: *short
  analyses:
    maps: {type: pattern_formation, bins: 12, units: 3, rounds: 5}
    spectrum: {type: target_spectrum, bins: 12}
softmax_of_differences:
  task: {<<: *walks, readout: {type: softmax_of_differences, cells: 16, sigma: 0.3}}
  model: *rnn
  training: *short
  analyses:
    spectrum: {type: target_spectrum, bins: 12}
known_maps:
  task: *walks
  training: {type: none}
  analyses:
    maps: {type: lattice_maps, units: 12, bins: 24}
    noise: {type: noise_maps, units: 4, bins: 12}
    grid: {type: grid_scores}
    periods: {type: grid_periods, threshold: 0.3}
    modules: {type: lattice_modules, min_units: 3}
recording:
  task: {type: spatial_recording, file: session.npz, positions: session.npz, bin_size: 0.1}
  training: {type: none}
  analyses:
    maps: {type: recorded_maps, smoothing: 1}
    border: {type: border_scores}
self_supervised:
  task: {type: permuted_walks, steps: 8, walk_steps: 10}
  model: {type: transition_rnn, units: 12, layers: [8], init_sd: 0.2}
  training: *short
  analyses:
    maps: {type: rate_maps, trials: 200, bins: 8}
    distances: {type: distance_curve, trials: 40}
    lattices: {type: lattice_maps, units: 12, bins: 32, periods: [0.7]}
    modules: {type: lattice_modules, maps: lattices, min_units: 3}
    torus: {type: torus, trials: 40}
continuing:
  task: {type: permuted_walks, steps: 8, walk_steps: 10, walkers: 2, restart: 0.2, group: 16, final_capacity: 0.2, capacity_steps: 4, isotropy: 0.1}
  model: {type: continuing_rnn, units: 12, layers: [2], init_sd: 0.2}
  training: {<<: *short, optimizer: {type: soap, lr: 0.001, eps: 0.001, weight_decay: 5, decayed: [basis], turn_every: 3}}
  analyses:
    maps: {type: rate_maps, trials: 200, bins: 8}
    places: {type: place_decoding, trials: 20}
    lattices: {type: lattice_maps, units: 12, bins: 32}
    modules: {type: lattice_modules, maps: lattices, min_units: 3}
    splicing: {type: module_splicing, trials: 20, walk_steps: 3}
similarity:
  task: {<<: *walks, readout: {type: cartesian}}
  model: *rnn
  training: *short
  sweep: {model.units: [8, 16]}
  analyses:
    cka: {type: cka, over: [units], trials: 20}

preserved_distances:
  task: {<<: *walks, readout: {type: gaussian, cells: 32, sigma: 0.3}, distances: {}, readout_weight: 0.1}
  model: *rnn
  training: *short
