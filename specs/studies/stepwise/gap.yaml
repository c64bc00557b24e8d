extends: _classification.yaml
description: Does writing a path help a model to say whether there is one?
sweep:
  task.format: [direct, filler, stepwise, walk]
  family:
    cases:
      hierarchical: {}
      bernoulli: {task.graph: {type: bernoulli_dag, nodes: 100, edge_probability: 0.06}}
scales:
  paper:
    sweep:
      family:
        cases:
          bernoulli: {task.graph: {type: bernoulli_dag, nodes: 200, edge_probability: 0.05}}
claims:
  stepwise_gap:
    says: Writing the path beats answering directly; writing as many filler tokens does not.
    paper: Fig. 3, a gap of about 0.15 on Bernoulli and 0.3 on hierarchical graphs (second-hand)
    value: {of: test.accuracy, where: {format: stepwise}, minus: &direct {of: test.accuracy, where: {format: direct}}}
    control: &filler {of: test.accuracy, where: {format: filler}, minus: *direct}
    expect: {at_least: 0.05}
  walk_gap:
    says: The gap is wide when pairs without a path get steps too.
    value: {of: test.accuracy, where: {format: walk}, minus: *direct}
    control: *filler
    expect: {at_least: 0.1}
figures:
  gap: {type: distribution, of: test.accuracy, x: format, panels: family, label: accuracy on test pairs}
