_data: &data {type: dataset, file: trials.npz, conditions: [a, b], held_out: 0.5}
_rnn: &rnn {type: rnn, units: 8, activation: tanh, bias: true, init: uniform}
_short: &short {type: gradient, steps: 6, batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.02}}

leaky:
  task: *data
  model: {<<: *rnn, time_constant: 2}
  training: *short
  analyses:
    performance: {type: performance}
    trials: {type: activity, trials: 4}
    means: {type: activity, by: [a]}
    fit: {type: neural_fit, file: cells.npz, by: [a, b]}
    speed: {type: learning_speed, metric: loss, threshold: 5, falling: true}
    slow: {type: slow_points, starts: 1, modes: 1, tolerance: 0.05}
intervened:
  task: *data
  model: *rnn
  training: *short
  analyses:
    silenced: {type: performance, under: [{type: silence, units: [0, 1], to: mean}]}
    pushed: {type: performance, under: [{type: push}]}
    noisy: {type: performance, under: [{type: activity_noise, sd: 0.5}, {type: weight_noise, sd: 0.1}]}
low_rank: {task: *data, model: {<<: *rnn, rank: 2}, training: *short}
dale: {task: *data, model: {<<: *rnn, activation: relu, excitatory: 0.75}, training: *short}
module:
  plugins: [plain_torch.py]
  task: *data
  model: {type: torch_module, name: GRUNet}
  training: *short
  analyses: {activity: {type: dimensionality}}
alike:
  task: *data
  model: *rnn
  training: *short
  analyses:
    procrustes: {type: procrustes, over: [seed]}
    rsa: {type: rsa, over: [seed], by: [a, b], comparison: pearson}
  sweep: {seed: [0, 1]}
neurogym:
  task: {type: neurogym, env: ContextDecisionMaking-v0, test_trials: 16}
  model: *rnn
  training: *short
  analyses: {performance: {type: performance}}
timed:
  task: {type: interval_production, intervals: [4, 6], wait: [1, 2], test_trials: 8}
  model: {<<: *rnn, input_gain: 2, recurrent_gain: 0.5}
  training: {<<: *short, checkpoints: [0, 6]}
  analyses:
    pushed: {type: performance, by: [interval], under: [{type: push, during: timing}]}
    means: {type: activity, by: [interval], align: timing, trials: 8}
    across: {type: linear_decoding, latents: [progress], during: timing, across: [interval], trials: 16}
    drift: {type: dsa, over: [step], rank: 3, delays: 2, trials: 8, distance: wasserstein}
features:
  task: {type: context_features, side: 3, test_trials: 18}
  model: *rnn
  training: *short
  analyses: {performance: {type: performance, by: [context]}}
