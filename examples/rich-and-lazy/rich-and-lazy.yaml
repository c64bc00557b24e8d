description: >-
  The size of the initial weights decides whether a network learns features of its own or keeps the random ones that it
  began with (Flesch et al., 2022).
task: {type: context_features}
# A trial has one step, so this is a perceptron with one hidden layer.
model: {type: rnn, units: 100, bias: true}
training:
  steps: 4000
  batch_size: 50
  optimizer: {type: sgd, lr: 0.01}
  checkpoints: [0, 100, 1000, 4000]
analyses:
  final: {type: performance}
  weights: {type: weights, parameters: [input.weight], spectra: false}
  drift: {type: cka, over: [step]}
  noisy: {type: performance, task: {noise: 0.1}}
  dims: {type: dimensionality}
sweep:
  seed: [0, 1, 2, 3, 4, 5]
  gain: {path: model.input_gain, values: [0.1, 0.3, 1, 3]}
claims:
  weights_move:
    says: Small initial weights move by more than their own size, and large ones do not.
    value: {of: weights.total_relative_change, where: {gain: 0.1}}
    control: {of: weights.total_relative_change, where: {gain: 3}}
    expect: {above: 1}
  weights_move_further:
    says: They move further in absolute terms too, by over half as much again. Those of the usual size do not.
    value: {of: weights.total_change, where: {gain: 0.1}, divided_by: {of: weights.total_change, where: {gain: 3}}}
    control: {of: weights.total_change, where: {gain: 1}, divided_by: {of: weights.total_change, where: {gain: 3}}}
    expect: {above: 1.5}
  representation_moves:
    says: Only a network with small initial weights ends with a representation that is unlike its first.
    value: {of: drift.cka, where: {gain: 0.1, first_step: 0, second_step: 4000}}
    control: {of: drift.cka, where: {gain: 3, first_step: 0, second_step: 4000}}
    expect: {below: 0.8}
  rich_bears_noise:
    says: Noise on the inputs costs that network under 7 points of R², and costs the lazy one more.
    value: {of: final.r_squared, where: {gain: 0.1}, minus: {of: noisy.r_squared, where: {gain: 0.1}}}
    control: {of: final.r_squared, where: {gain: 3}, minus: {of: noisy.r_squared, where: {gain: 3}}}
    expect: {below: 0.07}
figures:
  drift: {type: heatmap, of: drift.cka, x: first_step, y: second_step, panels: gain}
  noise: {type: curves, of: [final.r_squared, noisy.r_squared], x: gain, color: result, log: x, label: R²}
