_task: &task {type: mod_cog, tasks: [go, anti, dlygo, dm1], test_trials: 8}
_rnn: &rnn {type: rnn, units: 16, bias: true, init: uniform, self_init: [0, 0.9]}
_short: &short {type: gradient, steps: 6, batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.02}}

dense:
  task: *task
  model: {<<: *rnn, activation: tanh}
  training: {<<: *short, steps: 60, batch_size: 16, evaluate_every: 20, optimizer: {type: adam, lr: 0.05}}
  analyses:
    synapses: {type: synapses}
    lesions: {type: lesions, by: synapses, variable: self_weight, sets: {slow: {highest: 0.3}}, repeats: 1}
    clusters: {type: task_clusters, trials: 8, most: 4}
    ring: {type: ring_attractor, rules: [dlygo], positions: 8, longest: 12}
    speed: {type: learning_speed, threshold: 0.03}
battery:
  task: {type: mod_cog, test_trials: 1}
  model: *rnn
  training: {<<: *short, steps: 3, batch_size: 200}
  analyses: {size: {type: distinct_tasks}}
autapses: {task: *task, model: {<<: *rnn, connectivity: {type: autapses}}, training: *short}
feedforward: {task: *task, model: {type: rnn, units: 16, connectivity: {type: feedforward}}, training: *short}
local: &wired
  task: *task
  model: {<<: *rnn, connectivity: {type: local, radius: 1.5}}
  training: *short
  analyses: {synapses: {type: synapses}}
random: {<<: *wired, model: {<<: *rnn, connectivity: {type: random, radius: 1.5}}}
