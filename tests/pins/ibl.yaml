_task: &task {type: ibl, window: 30, test_streams: 4, test_trials: 60}
_short: &short {type: gradient, steps: 6, batch_size: 4, log_every: 1, optimizer: {type: sgd, lr: 0.5}}

network:
  task: *task
  model: {type: rnn, units: 8, activation: tanh, bias: true, init: uniform}
  training: *short
  analyses:
    behaviour: {type: ibl_behaviour}
    beliefs: {type: belief_plane}
    circuit: {type: two_populations, trials: 100}
    dynamics: {type: fixed_points, starts: 3, trials: 40, grid: 4}
    radd: {type: radd}
    student: {type: trained_student, training: *short}
    students_behaviour: {type: ibl_behaviour, model: student}
actor:
  task: *task
  model: {type: bayesian_actor}
  training: {type: none}
  analyses: {behaviour: {type: ibl_behaviour}}
mouse:
  task: *task
  model: {type: recorded_trials, file: trials.csv}
  training: {type: none}
  analyses: {behaviour: {type: ibl_behaviour}}
nudged:
  task: *task
  model: {type: rnn, units: 8, activation: tanh, bias: true, init: uniform}
  training: *short
  analyses: {carry_over: {type: carry_over, every: 5}}
