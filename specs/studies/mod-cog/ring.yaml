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
      # The authors' own interval reaches, whose stimuli fall between the 16 positions.
      published: {task: &published {variant: published, varied_delays: false}}
      published_autapses: {task: *published, model.connectivity: {type: autapses}, model.self_init: [0, 1]}
scales:
  quick:  # Too short for the dense networks to finish learning.
    claims: {autapses_cannot_time: null, the_ring_is_continuous: null, the_states_stay_spread: null,
      a_push_along_the_ring_stays: null, the_ring_turns_by_the_rule: null}
  paper: {model.units: 400, training.clip: 1}

confirm:
  seeds: [8, 16]
  claims: [autapses_cannot_time, the_states_stay_spread, a_push_along_the_ring_stays, the_ring_turns_by_the_rule]
claims:
  autapses_cannot_time:
    statement: 28
    says: Even with only five tasks to learn, autapses fail at intervals.
    value: {of: performance.group_strict, where: {network: autapses, group: int}}
    control: {of: performance.group_strict, where: {network: dense, group: int}}
    expect: {below: 0.2}
    expect_control: {above: 0.9}
  the_states_stay_spread:
    statement: 29
    says: >-
      In a network that learns the authors' interval reaches, the states of 64 stimuli are still evenly spread after a delay
      of 20 steps. Where the stimuli come at the 16 classes alone, they bunch.
    value: {of: ring.evenness, where: {network: published, rule: &intervals [dlygointr, dlygointl], delay: 20}}
    control: {of: ring.evenness, where: {network: dense, rule: *intervals, delay: 20}}
    expect: {above: 0.5}
  a_push_along_the_ring_stays:
    statement: 29
    says: In that network, over half of a push along the ring is left ten steps later. A push off the ring dies away.
    value: {of: ring.along_kept, where: &timing {network: published, rule: *intervals}}
    control: {of: ring.across_kept, where: *timing}
    expect: {above: 0.5}
  the_ring_turns_by_the_rule:
    statement: 29
    says: Its ring turns as fast as the rule asks, to within 0.15 positions a step, and does so past the longest trained delay.
    value: {of: ring.drift_error, where: *timing, within: max}
    control: {of: ring.drift_error, where: {network: published_autapses, rule: *intervals}, within: max}
    expect: {below: 0.15}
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

figures:
  error:
    type: curves
    of: ring.error
    x: delay
    color: network
    panels: rule
    where: {network: [dense, dense_off_grid]}
  turn: {type: curves, of: ring.turn, where: {network: [autapses, dense, dense_off_grid]}, x: delay, color: rule, panels: network}
  states:
    type: scatter
    of: ring.second_component
    against: ring.first_component
    where: {network: [dense, dense_off_grid], rule: dlygointr, delay: 20}
    color: seed
    panels: network
