extends: _base.yaml
description: Do 50 compositions teach all 3125, and what does that take?
model: {layers: 2}
training: {checkpoints: [100, 200, 300, 400, 600, 800, 1000]}
analyses:
  learning: {type: performance, at: checkpoints, task: {test_prompts: 120}}
sweep:
  setting:
    cases:
      random: {}
      base: {task.base: true, task.in_order: 0}
      direct: {task.format: direct, training: &longer {steps: 1800, checkpoints: [200, 600, 1000, 1400, 1800]}}
      # An LSTM does not fit strings of 3 symbols in this time, so it and its rival get strings of 1.
      short: {task.length: 1}
      short_lstm: {task.length: 1, model: {type: lstm_lm}, training: {<<: *longer, optimizer: {lr: 1e-2}}}
scales:
  paper:
    training: &paper {steps: 19500, checkpoints: [200, 500, 1000, 2000, 5000, 10000, 19500]}
    sweep:
      setting:
        cases:
          random: {sweep: {task.in_order: [30, 50, 100]}}
          direct: {training: *paper, sweep: {task.in_order: [50, 2000]}}
          short_lstm: {training: *paper}
confirm:
  seeds: [8, 16]
  claims: [exponential, steps_help, controls_fit]
claims:
  exponential:
    statement: 18
    says: After training on 50 random compositions, most networks get 95% of the other 3075 right. After the 21 base ones they do not.
    paper: Fig. 4, about 100% from 30 to 100 compositions (second-hand)
    value: {of: test.held_out_accuracy, where: {setting: random}, passes: &mastered {at_least: 0.95}}
    control: {of: test.held_out_accuracy, where: {setting: base}, passes: *mastered}
    expect: {above: 0.5}
  base_stays_low:
    says: Trained on the base compositions alone, the model stays near chance on the others.
    value: {of: test.held_out_accuracy, where: {setting: base}}
    control: {of: test.held_out_accuracy, where: {setting: random}}
    expect: {at_most: 0.35}
    known_gap: This small model partly composes functions that it saw only alone, less well the more there are.
  not_an_lstm:
    says: A transformer generalises where an LSTM does not.
    value: {of: test.held_out_accuracy, where: {setting: short}, reduce: min}
    control: {of: test.held_out_accuracy, where: {setting: short_lstm}}
    expect: {at_least: 0.95}
    expect_control: {at_most: 0.35}
  steps_help:
    statement: 19
    says: Without the intermediate outputs, most networks get at most a fifth of the other compositions right.
    paper: Fig. 6 left, failure even with 2000 compositions (second-hand)
    value: {of: test.held_out_accuracy, where: {setting: direct}, passes: {at_most: 0.2}}
    control: {of: test.held_out_accuracy, where: {setting: random}, passes: {at_most: 0.2}}
    expect: {above: 0.5}
  controls_fit:
    statement: 19
    says: Most of those networks do fit their training compositions, which they had not after 200 updates.
    value: {of: test.training_accuracy, where: {setting: direct}, passes: *mastered}
    control: {of: learning.training_accuracy, where: {setting: direct, step: 200}, passes: *mastered}
    expect: {above: 0.5}
figures:
  accuracy:
    type: curves
    of: [learning.training_accuracy, learning.held_out_accuracy]
    panels: result
    color: setting
    label: share of output tokens right
  by_functions:
    type: curves
    of: learning.accuracy_by_functions
    where: {setting: [random, base]}
    panels: setting
    color: applied
