description: Does a network hold a position on a ring attractor, and turn the ring to time an interval?
extends: _base.yaml
task: {tasks: [dlygo, dlygointr, dlygointl, dlygoseqr, dlygoseql], varied_delays: true}
model: {units: 144, self_init: null}
training: {steps: 2500, optimizer: {lr: 5e-3, betas: [0.9, 0.999]}}
analyses:
  ring: {type: ring_attractor}
sweep:
  seed: {range: [4]}
  network:
    cases:
      autapses: {model.connectivity: {type: autapses}, model.self_init: [0, 1]}
      dense: {}
      dense_off_grid: {task.off_grid: true}
scales:
  quick:  # Too short for the dense networks to finish learning.
    claims: {autapses_cannot_time: null, the_ring_is_continuous: null, the_task_needs_a_continuous_ring: null,
      the_ring_turns_by_the_rule: null}
  paper: {model.units: 400, training.clip: 1}

claims:
  autapses_cannot_time:
    statement: 28
    says: Even with only five tasks to learn, autapses fail at intervals.
    value: {of: performance.group_strict, where: {network: autapses, group: int}}
    control: {of: performance.group_strict, where: {network: dense, group: int}}
    expect: {below: 0.2}
    expect_control: {above: 0.9}
  the_ring_turns_by_the_rule:
    statement: 29
    says: The held position turns by 0, +1 or -1 a step, and goes on doing so past the longest trained delay.
    value: {of: ring.drift_error, where: {network: dense}, within: max}
    control: {of: ring.drift_error, where: {network: autapses}, within: max}
    expect: {below: 0.15}
    known_gap: The ring does turn, but in most networks it slips at the longest delays.
  the_off_grid_ring_turns_by_the_rule:
    says: In a network that was trained on positions all round the ring, the held position turns by 0, +1 or -1 a step, past the longest trained delay.
    value: {of: ring.drift_error, where: {network: dense_off_grid}, within: max}
    control: {of: ring.drift_error, where: {network: autapses}, within: max}
    expect: {below: 0.15}
  the_ring_is_continuous:
    says: >-
      Trained off the grid, the network holds positions between the 16 classes through a delay of 20 steps.
      Snapping to the classes would give an error of 0.25.
    value: {of: ring.error, where: {network: dense_off_grid, delay: 20}}
    control: {of: ring.error, where: {network: dense, delay: 20}}
    expect: {below: 0.2}
  the_task_needs_a_continuous_ring:
    statement: 29
    says: A network that solves the tasks as they are, with stimuli at the 16 classes alone, holds positions between them too.
    value: {of: ring.error, where: {network: dense, delay: 20}}
    control: {of: ring.error, where: {network: autapses, delay: 20}}
    expect: {below: 0.2}
    known_gap: The network solves these tasks with states that bunch, so they do not call for a continuum.

figures:
  error:
    type: curves
    of: ring.error
    x: delay
    color: network
    panels: rule
    where: {network: [dense, dense_off_grid]}
  turn: {type: curves, of: ring.turn, x: delay, color: rule, panels: network}
  states:
    type: scatter
    of: ring.second_component
    against: ring.first_component
    where: {network: [dense, dense_off_grid], rule: dlygointr, delay: 20}
    color: seed
    panels: network
