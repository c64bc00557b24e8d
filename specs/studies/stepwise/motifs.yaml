extends: _base.yaml
description: Can exemplars steer a path through motifs that were never neighbours in training?
task: {type: motif_chains}
model: {heads: 2}
training: {steps: 2500, batch_size: 32}
analyses:
  test: null
  steering: {type: steering}
  primacy: {type: primacy}
sweep:
  seed: {range: [4, 12]}  # Seeds 0 to 3 were the pilot for their number.
  exemplars:
    cases:
      in_order: {}
      shuffled: {task.shuffle_exemplars: true}
      untrained: {training: {type: none}, analyses.steering: null}
scales:
  quick:  # One model cannot decide these.
    claims: {not_beyond_the_trained_length: null, primacy_needs_ordered_exemplars: null}
  paper:
    task: {motifs: 20, graph: {type: bernoulli_dag, nodes: 20, edge_probability: 0.3}}
    training: {batch_size: 64}
confirm:
  seeds: [8, 16]
  claims: [exemplars_steer, primacy]
claims:
  exemplars_steer:
    statement: 16
    says: The model crosses held-out chains of the trained lengths, and only with exemplars. The control is the share of lengths at which a tenth is crossed without them.
    paper: Fig. 7 (second-hand)
    value: {of: steering.success, where: &trained {exemplars: in_order, chain: [2, 3, 4, 5]}}
    control: {of: steering.without_exemplars, where: *trained, passes: {at_least: 0.1}}
    expect: {at_least: 0.8}
  not_beyond_the_trained_length:
    says: It fails on chains one motif longer than any in training.
    paper: Fig. 7 (second-hand)
    value: {of: steering.success, where: {exemplars: in_order, chain: 6}}
    control: {of: steering.success, where: {exemplars: in_order, chain: 5}}
    expect: {at_most: 0.3}
  primacy:
    statement: 17
    says: Given two rival chains, the model follows the one shown first. The control is the share that follows the other.
    paper: Fig. 8, 70 to 80% (second-hand)
    value: &first {of: primacy.first, where: {exemplars: in_order}}
    control: {of: primacy.second, where: {exemplars: in_order}}
    expect: {at_least: 0.6}
  primacy_needs_ordered_exemplars:
    says: A model that is trained on shuffled exemplars does not.
    value: *first
    control: {of: primacy.first, where: {exemplars: shuffled}}
    expect: {at_least: 0.6}
    known_gap: That model leans to the first chain too, though less.
figures:
  steering:
    type: curves
    of: [steering.success, steering.without_exemplars]
    where: {exemplars: [in_order, shuffled]}
    x: chain
    panels: exemplars
    label: share of held-out chains crossed
  primacy: {type: distribution, of: primacy.first, x: exemplars}
