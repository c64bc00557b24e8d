extends: _base.yaml
task:
  type: graph_paths
  graph: {type: bernoulli_dag, nodes: 100, edge_probability: 0.08}
  negatives: none
scales:
  paper:
    task:
      graph: {nodes: 200, edge_probability: 0.05}
      weighting: path
      edge_share: 0.02
      loss_on: all
      documents: 500000
