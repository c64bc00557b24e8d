extends: _base.yaml
description: Does a transformer learn the rings, and infer the facts that it never saw?
sweep:
  seed: {range: [3, 9]}
  task.structure: [rings, random]
confirm: {seeds: [10, 20]}
claims:
  graph_is_learnt:
    statement: 6
    says: Trained facts, held-out facts and held-out compositions are all answered, if the graph is made of rings.
    paper: direct 94 to 99%, logical 94 to 99%, compositional 79 to 94% (second-hand)
    value: {of: test.accuracy, where: {structure: rings}, within: min}
    control: {of: test.accuracy, where: {structure: random, inference: [logical, compositional]}, within: max}
    expect: {at_least: 0.79}
  neighbours_mirror_the_rings:
    statement: 6
    says: An entity's nearest points are its neighbours on the ring that is asked about, and on no other.
    paper: Fig. 4a (second-hand)
    value: {of: geometry.neighbour_score, where: {structure: rings}}
    control: {of: geometry.neighbour_score_control, where: {structure: rings}, reduce: max}
    expect: {at_least: 0.8}
  isomap_shows_the_rings:
    statement: 6
    says: Isomap lays the entities round a circle in that ring's order.
    paper: Fig. 4a (second-hand)
    value: {of: geometry.ring_score, where: {structure: rings}}
    control: {of: geometry.ring_score_control, where: {structure: rings}, reduce: max}
    expect: {at_least: 0.8}
figures:
  accuracy: {type: distribution, of: test.accuracy, x: inference, color: structure}
