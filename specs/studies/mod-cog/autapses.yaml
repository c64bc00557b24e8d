description: Can units that feed only themselves solve the 20 tasks of Yang et al.?
extends: _base.yaml
task: {battery: 20, test_trials: 256}
analyses:
  synapses: {type: synapses}
  lesions:
    type: lesions
    by: synapses
    variable: self_weight
    sets: {slowest: {highest: 0.33}, fastest: {lowest: 0.33}}
    task: {test_trials: 64}
sweep:
  wiring:
    cases:
      autapses: {model.connectivity: {type: autapses}}
      feedforward: {model.connectivity: {type: feedforward}}
scales:
  quick: {model.units: 200, training.steps: 4000}

confirm:
  seeds: [5, 10]
  claims: [autapses_solve_the_20, slow_autapses_hold_the_memory]
claims:
  autapses_solve_the_20:
    statement: 26
    says: A small pool of autapses solves the 20 tasks.
    value: {of: performance.mean_last_step, where: {wiring: autapses}}
    control: {of: performance.mean_last_step, where: {wiring: feedforward}}
    expect: {at_least: 0.93}
  autapses_solve_each_task:
    says: They solve every one of them, while a network with no self-weights fails every task with a delay.
    value: {of: performance.last_step, where: {wiring: autapses}, mean_over: [seed], reduce: min}
    control:
      of: performance.last_step
      where:
        wiring: feedforward
        rule: [dlygo, dlyanti, dlydm1, dlydm2, ctxdlydm1, ctxdlydm2, multidlydm, dms, dnms, dmc, dnmc]
      reduce: max
    expect: {at_least: 0.8}
  slow_autapses_hold_the_memory:
    statement: 26
    says: Silencing the third of units with the largest self-weights costs more than silencing a random third.
    value:
      of: lesions.mean_last_step_random
      where: {wiring: autapses, lesion: slowest}
      minus: {of: lesions.mean_last_step, where: {wiring: autapses, lesion: slowest}}
    control:
      of: lesions.mean_last_step_random
      where: {wiring: autapses, lesion: fastest}
      minus: {of: lesions.mean_last_step, where: {wiring: autapses, lesion: fastest}}
    expect: {above: 0.2}

figures:
  tasks: {type: distribution, of: performance.last_step, x: rule, color: wiring}
  self_weights: {type: distribution, of: synapses.self_weight, where: {wiring: autapses}, x: seed}
  lesions:
    type: distribution
    of: [lesions.mean_last_step, lesions.mean_last_step_random]
    where: {wiring: autapses}
    x: lesion
    label: share of trials right at their last step
