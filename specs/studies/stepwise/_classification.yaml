extends: _base.yaml
task:
  type: graph_paths
  graph: {type: hierarchical_dag, layers: 10, width: 10, edge_probability: 0.2}
  train_share: 0.1
training: {steps: 600}
scales:
  paper:
    task:
      graph: {width: 20, edge_probability: 0.15}
      train_share: 0.2
      weighting: path
      loss_on: all
      documents: 500000
