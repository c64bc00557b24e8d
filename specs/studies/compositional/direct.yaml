extends: _base.yaml
description: Can a permutation and a bijection be composed without writing the step between them?
task: {format: direct, slots: 2, length: 4, functions: 20, in_order: 200}
model: {layers: 2, heads: 4}
training: {steps: 12000}  # Accuracy rests near 0.33 for the first 4000 or so.
sweep:
  first:
    cases:
      permutation: {task.permute_first: true}
      bijection: {}
scales:
  paper:
    task: {functions: 24, in_order: 250}
claims:
  different_kinds_compose:
    says: A permutation then a bijection generalises in the direct format; two bijections do not.
    paper: Fig. 6 right, 250 of 625 compositions suffice (second-hand)
    value: {of: test.held_out_accuracy, where: {first: permutation}}
    control: {of: test.held_out_accuracy, where: {first: bijection}}
    expect: {at_least: 0.9}
    expect_control: {at_most: 0.35}
    known_gap: A model that fits its training compositions generalises, but not every seed fits them in time.
  control_fits:
    says: The model with two bijections is right on its training compositions, and only on those.
    value: {of: test.training_accuracy, where: {first: bijection}, reduce: min}
    control: {of: test.held_out_accuracy, where: {first: bijection}, reduce: max}
    expect: {at_least: 0.95}
figures:
  accuracy:
    type: distribution
    of: [test.training_accuracy, test.held_out_accuracy]
    x: first
    label: share of output tokens right
