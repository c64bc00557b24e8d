description: >-
  Held-out loss falls as a power of the number of parameters, as long as data are plentiful (Kaplan et al., 2020).
task: {type: zipf_facts, vocabulary: 32, key_length: 3, skew: 1.2, size: 500000, held_out: 0.1}
model: {type: transformer, layers: 1, heads: 2, tied: false, init_std: fan_in}
training:
  steps: 1500
  batch_size: 256
  optimizer: {type: adamw, lr: 1e-2}
  schedule: {type: cosine, warmup: 50}
analyses:
  final: {type: performance}
  law: {type: power_law, of: final.test_loss, against: training.parameters, over: [width]}
sweep:
  seed: [0, 1, 2]
  model.width: [6, 8, 12, 16, 24, 32]
  data:
    cases:
      plentiful: {}
      scarce: {task.train_size: 5000}
claims:
  loss_falls:
    says: Loss falls with size if data are plentiful, and not if they are scarce.
    value: {of: law.exponent, where: {data: plentiful}}
    control: {of: law.exponent, where: {data: scarce}}
    expect: {below: -0.15}
  as_a_power:
    says: A straight line on logarithmic scales explains nearly all of that fall.
    value: {of: law.r_squared, where: {data: plentiful}}
    control: {of: law.r_squared, where: {data: scarce}}
    expect: {above: 0.98}
  predicts_the_largest:
    says: The five smaller sizes predict the loss of the largest within 5%. The loss of the second largest does not.
    value:
      of: law.forecast
      where: {data: plentiful, x: 14592}
      divided_by: {of: final.test_loss, where: {data: plentiful, width: 32}}
    control:
      of: final.test_loss
      where: {data: plentiful, width: 24}
      divided_by: {of: final.test_loss, where: {data: plentiful, width: 32}}
    expect: {above: 0.95, below: 1.05}
figures:
  law: {type: curves, of: [law.observed, law.forecast], x: x, panels: data, log: xy, label: held-out loss (nats)}
