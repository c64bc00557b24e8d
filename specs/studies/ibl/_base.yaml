# Schaeffer, Khona, Meshulam, the International Brain Laboratory and Fiete (2020).
# Rate times updates is as published. The claims describe this lightly trained network.
task: {type: ibl}
model: {type: rnn, units: 50, activation: tanh, bias: true, init: uniform}
training:
  type: gradient
  steps: 1000
  batch_size: 32
  optimizer: {type: sgd, lr: 0.1, momentum: 0.1}
  clip: 1
sweep:
  seed: {range: [6]}
scales:
  quick: {sweep: {seed: [0]}}
  paper:  # One episode of four blocks for each update.
    task.window: null
    training: {steps: 100001, batch_size: 1, optimizer: {lr: 1e-3}, clip: null, log_every: 500}
    sweep: {seed: {range: [5]}}
