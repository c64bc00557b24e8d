extends: _base.yaml
description: Does a model trained on functions in one order apply them in any other?
model: {heads: 4}
training: {steps: 1500}
analyses:
  grid: {type: displacement_grid}
sweep:
  task.out_of_order: [0, 50]
claims:
  combinatorial:
    statement: 18
    says: With 50 displaced compositions added, the model handles functions in any position.
    paper: Fig. 5, about 4 million compositions (second-hand)
    value: {of: grid.accuracy, where: {out_of_order: 50, identities: 0}, reduce: min}
    control: {of: grid.accuracy, where: {out_of_order: 0, identities: 0}, reduce: min}
    expect: {at_least: 0.95}
  in_order_works:
    statement: 20
    says: Trained in order only, the model is right on new compositions that are in order.
    value: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 0}, reduce: min}
    control: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 1}, reduce: max}
    expect: {at_least: 0.95}
  order_bias:
    statement: 20
    says: The same model fails when every function is displaced.
    paper: Fig. 5, accuracy falls with displacement (second-hand)
    value: {of: grid.accuracy, where: {out_of_order: 0, identities: 0, displacement: 5}, reduce: max}
    control: {of: grid.accuracy, where: {out_of_order: 50, identities: 0, displacement: 5}, reduce: min}
    expect: {at_most: 0.3}
figures:
  grid: {type: heatmap, of: grid.accuracy, x: displacement, y: identities, panels: out_of_order}
