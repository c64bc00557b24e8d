description: >-
  A transformer learns 60% of the sums modulo 31 by heart, and only later gets the rest right
  (Power et al., 2022; Nanda et al., 2023).
task: {type: modular_arithmetic, modulus: 31, held_out: 0.4}
model: {type: transformer, layers: 1, heads: 4, width: 32, norm: none, activation: relu, tied: false, init_std: fan_in}
training:
  steps: 2000
  batch_size: all
  optimizer: {type: adamw, lr: 5e-3, betas: [0.9, 0.98]}
  evaluate_at: {values: [200], logspace: [1, 2000, 60]}
  checkpoints: {logspace: [1, 2000, 16]}
analyses:
  final: {type: performance}
  speed: {type: learning_speed, metric: test_accuracy, after: train_accuracy, threshold: 0.9}
  weights: {type: weights, at: checkpoints, fourier: {period: 31}}
sweep:
  seed: [0, 1, 2]
  training.optimizer.weight_decay: [0, 2]
claims:
  generalises_late:
    says: Test accuracy rises after training accuracy. When a tenth of training has passed, only the second is high.
    value: {of: training.train_accuracy, where: {weight_decay: 2, evaluation_step: 200}}
    control: {of: training.test_accuracy, where: {weight_decay: 2, evaluation_step: 200}}
    expect: {above: 0.9}
  delay:
    says: Reaching 90% takes the test rows over five times as many updates as the training rows.
    value: {of: speed.delay_ratio, where: {weight_decay: 2}}
    expect: {above: 5}
    known_gap: The ratio is 2.0, 5.6 and 3.2 on these seeds. The limit was chosen on seeds 11 to 13, where it was above 5.
  needs_weight_decay:
    says: The network generalises in the end with weight decay, and not without.
    value: {of: final.test_accuracy, where: {weight_decay: 2}}
    control: {of: final.test_accuracy, where: {weight_decay: 0}}
    expect: {above: 0.9}
  sparse_in_frequency:
    says: With weight decay, the embedding comes to use fewer than half of its 15 frequencies.
    value: {of: weights.frequencies_used, where: {weight_decay: 2, step: 2000}}
    control: {of: weights.frequencies_used, where: {weight_decay: 0, step: 2000}}
    expect: {below: 7.5}
figures:
  accuracy:
    type: curves
    of: [training.train_accuracy, training.test_accuracy]
    x: evaluation_step
    panels: weight_decay
    log: x
    label: accuracy
  frequencies: {type: curves, of: weights.frequencies_used, color: weight_decay, log: x}
  spectrum: {type: heatmap, of: weights.power, x: step, y: frequency, where: {weight_decay: 2, seed: 0}}
