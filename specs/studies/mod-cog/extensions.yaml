description: Intervals and sequences defeat autapses. Does a locally connected network of the same size do better?
extends: _base.yaml
sweep:
  wiring:
    cases:
      autapses: {model.connectivity: {type: autapses}}
      local: {model.connectivity: {type: local, radius: 3}}
      under_four_percent: {model.connectivity: {type: local, radius: 1.5}}  # 9 of 256 inputs.
scales:
  quick:  # Too short for the local network to learn intervals, or for autapses to master the base tasks.
    sweep: {wiring: {cases: {under_four_percent: null}}}
    claims: {autapses_fail_intervals: null, the_same_autapses_learn_the_base: null, four_percent_learns_the_battery: null}
  paper:
    sweep:
      wiring:
        cases: {local: {model.connectivity: {radius: 6}}, under_four_percent: {model.connectivity: {radius: 5.5}}}

confirm:
  seeds: [5, 10]
  claims: [four_percent_learns_the_battery, autapses_fail_sequences, the_same_autapses_learn_the_base]
claims:
  four_percent_learns_the_battery:
    statement: 25
    says: Trained in full, a fixed local mask with under 4% of the synapses gets most of Mod-Cog's trials right at every step.
    paper: density down to 4%
    value: {of: performance.mean_strict, where: {wiring: under_four_percent}}
    control: {of: performance.mean_strict, where: {wiring: autapses}}
    expect: {above: 0.5}
  autapses_fail_sequences:
    statement: 28
    says: Autapses fail Mod-Cog's sequence tasks, where never responding scores 0.10.
    value: {of: performance.group_strict, where: {wiring: autapses, group: seq}}
    control: {of: performance.group_strict, where: {wiring: local, group: seq}}
    expect: {below: 0.3}
  autapses_fail_intervals:
    says: They fail its interval tasks, where never responding scores 0.18.
    value: {of: performance.group_strict, where: {wiring: autapses, group: int}}
    control: {of: performance.group_strict, where: {wiring: local, group: int}}
    expect: {below: 0.22}
  the_same_autapses_learn_the_base:
    statement: 28
    says: The same network does learn the 20 base tasks, so the extensions are what it fails at.
    value: {of: performance.group_strict, where: {wiring: autapses, group: base}}
    control: {of: performance.group_strict, where: {wiring: autapses, group: [int, seq]}, reduce: max}
    expect: {above: 0.75}

figures:
  groups: {type: distribution, of: performance.group_strict, x: group, color: wiring}
  loss: {type: curves, of: training.loss, color: wiring, log: y}
