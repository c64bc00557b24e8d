description: Is the filter online, in quasilinear time and logarithmic space?
extends: _base.yaml
task: {type: crp_stream, alpha: 2, features: 10, points: 100000}
model: {type: recursive_crp, alpha: 2}
analyses:
  growth: {type: cost_growth}
  revisions: {type: label_revisions, points: 200}
sweep:
  method:
    cases:
      paper: {}
      predictive: {model.rule: predictive, model.likelihood: {type: gaussian, variance: 0.3, mean_variance: 6}}
      dense: {model.tolerance: 0, task.points: 10000, analyses.growth.decades: 1}
      variational: {model: {type: variational_gaussians, alpha: 2}, task.points: 1000}
  seed: {range: [6]}
scales:
  quick: {task.points: 20000, sweep: {seed: [0]}}
  paper: {task.points: 1000000, sweep: {seed: {range: [10]}}}

confirm:
  seeds: [8, 16]
  claims: [quasilinear_time, logarithmic_space, online]
claims:
  quasilinear_time:
    statement: 35
    says: The truncated filter's time grows almost in proportion to the stream. The dense form's does not.
    paper: O(t log t), argued and not measured
    value: {of: growth.time_exponent, where: {method: [paper, predictive]}, mean_over: [seed], reduce: max}
    control: {of: growth.time_exponent, where: {method: dense}}
    expect: {at_most: 1.15}
  logarithmic_space:
    statement: 35
    says: >-
      In most streams, the slots that it holds grow as the length to a power under 0.2. Over these two decades a logarithm
      gives 0.11, and a fourth root would fail.
    paper: O(log t), argued and not measured
    value: {of: growth.space_exponent, where: {method: [paper, predictive]}, passes: {below: 0.2}}
    control: {of: growth.space_exponent, where: {method: dense}, passes: {below: 0.2}}
    expect: {above: 0.5}
  online:
    statement: 34
    says: In most streams, not one label depends on a later point. With variational Bayes some do.
    value: {of: revisions.revised, where: {method: [paper, predictive]}, passes: {at_most: 0}}
    control: {of: revisions.revised, where: {method: variational}, passes: {at_most: 0}}
    expect: {above: 0.5}

figures:
  score_against_runtime: null
  time: {type: curves, of: training.seconds_so_far, x: seen, color: method, log: xy}
  slots: {type: curves, of: training.slots_so_far, x: seen, color: method, log: xy}
