extends: _classification.yaml
description: Does writing a path help a model to say whether there is one?
sweep:
  seed: {range: [5, 13]}  # Seeds 0 to 4 were the pilot for their number.
  task.format: [direct, filler, stepwise, walk]
  family:
    cases:
      hierarchical: {}
      bernoulli: {task.graph: {type: bernoulli_dag, nodes: 100, edge_probability: 0.06}, training.steps: 1500}
scales:
  quick:  # One graph cannot decide this.
    claims: {stepwise_gap_on_bernoulli_graphs: null}
  paper:
    sweep:
      family:
        cases:
          bernoulli: {task.graph: {type: bernoulli_dag, nodes: 200, edge_probability: 0.05}, training.steps: 40000}
confirm:
  seeds: [12, 24, 48]
  claims: [stepwise_gap, steps_beat_both_on_bernoulli_graphs]
claims:
  stepwise_gap:
    statement: 12
    says: On hierarchical graphs, writing the path beats answering directly; writing as many filler tokens does not.
    paper: Fig. 3, a gap of about 0.3 (second-hand)
    value:
      of: test.accuracy
      where: {family: hierarchical, format: stepwise}
      minus: &hierarchical {of: test.accuracy, where: {family: hierarchical, format: direct}}
    control: {of: test.accuracy, where: {family: hierarchical, format: filler}, minus: *hierarchical}
    expect: {at_least: 0.05}
  steps_beat_both_on_bernoulli_graphs:
    statement: 12
    says: On Bernoulli graphs, writing the path beats the better of answering directly and writing as many filler tokens.
    paper: Fig. 3, a gap of about 0.15 (second-hand)
    value:
      of: test.accuracy
      where: {family: bernoulli, format: stepwise}
      minus: {of: test.accuracy, where: {family: bernoulli, format: [direct, filler]}, mean_over: [seed], reduce: max}
    expect: {at_least: 0.05}  # It has no control, since filler is subtracted. The next claim has filler as its control.
  stepwise_gap_on_bernoulli_graphs:
    says: On Bernoulli graphs, writing the path beats answering directly; writing as many filler tokens does not.
    value:
      of: test.accuracy
      where: {family: bernoulli, format: stepwise}
      minus: &bernoulli {of: test.accuracy, where: {family: bernoulli, format: direct}}
    control: {of: test.accuracy, where: {family: bernoulli, format: filler}, minus: *bernoulli}
    expect: {at_least: 0.05}
    known_gap: On these graphs filler helps too.
  walk_gap:
    says: On hierarchical graphs, the gap is wide when pairs without a path get steps too.
    value: {of: test.accuracy, where: {family: hierarchical, format: walk}, minus: *hierarchical}
    control: {of: test.accuracy, where: {family: hierarchical, format: filler}, minus: *hierarchical}
    expect: {at_least: 0.1}
  walk_gap_on_bernoulli_graphs:
    says: So it is on Bernoulli graphs.
    value: {of: test.accuracy, where: {family: bernoulli, format: walk}, minus: *bernoulli}
    control: {of: test.accuracy, where: {family: bernoulli, format: filler}, minus: *bernoulli}
    expect: {at_least: 0.1}
figures:
  gap: {type: distribution, of: test.accuracy, x: format, panels: family, label: accuracy on test pairs}
