extends: _base.yaml
description: Does a model trained on functions in one order apply them in any other?
model: {heads: 4}
training: {steps: 1500}
analyses:
  grid: {type: displacement_grid}
sweep:
  task.out_of_order: [0, 50]
confirm:
  seeds: [8, 16]
  claims: [combinatorial, in_order_works, order_bias]
claims:
  combinatorial:
    statement: 18
    says: With 50 displaced compositions added, most networks get 95% right at every displacement.
    paper: Fig. 5, about 4 million compositions (second-hand)
    value: {of: grid.accuracy, where: {out_of_order: 50, identities: 0}, passes: &mastered {at_least: 0.95}, within: min}
    control: {of: grid.accuracy, where: {out_of_order: 0, identities: 0}, passes: *mastered, within: min}
    expect: {above: 0.5}
  in_order_works:
    statement: 20
    says: Trained in order only, most networks get 95% right on new compositions that are in order.
    value: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 0}, passes: *mastered}
    control: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 1}, passes: *mastered}
    expect: {above: 0.5}
  order_bias:
    statement: 20
    says: Most of them get at most 30% right when every function is displaced.
    paper: Fig. 5, accuracy falls with displacement (second-hand)
    value: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 5}, passes: {at_most: 0.3}}
    control: {of: grid.accuracy, where: {out_of_order: 50, identities: 0, displacement: 5}, passes: {at_most: 0.3}}
    expect: {above: 0.5}
figures:
  grid: {type: heatmap, of: grid.accuracy, x: displacement, y: identities, panels: out_of_order}
