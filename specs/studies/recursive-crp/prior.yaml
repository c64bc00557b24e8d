description: Does the recursion give the Chinese restaurant process's marginals exactly?
task: {type: crp_stream, points: 50}
training: {type: none}
analyses:
  prior: {type: crp_prior}
sweep:
  task.alpha: [1.1, 10.78, 15.37, 30.91]
  analyses.prior.alpha_factor: [1, 1.5]
  seed: {range: [10]}
scales:
  quick: {sweep: {seed: [0, 1, 2]}}
  paper: {analyses.prior.samples: [10, 30, 100, 300, 1000, 3000, 10000]}

confirm:
  seeds: [10, 20]
  claims: [matches_enumeration, matches_monte_carlo]
claims:
  matches_enumeration:
    statement: 34
    says: The recursion equals a sum over every partition of nine items.
    value: {of: prior.enumeration_error, where: {alpha_factor: 1}, reduce: max}
    control: {of: prior.enumeration_error, where: {alpha_factor: 1.5}, reduce: min}
    expect: {below: 1e-10}
  matches_monte_carlo:
    statement: 34
    says: Sampled frequencies close in on it, with a squared error that falls as 1 / samples.
    paper: a power law (Figs. 2 to 4)
    value: {of: prior.error_exponent, where: {alpha_factor: 1}}
    control: {of: prior.error_exponent, where: {alpha_factor: 1.5}}
    expect: {above: -1.1, below: -0.9}

figures:
  error: {type: curves, of: prior.sampling_error, x: samples, color: alpha, panels: alpha_factor, log: xy}
  marginals: {type: heatmap, of: prior.marginal, where: {alpha_factor: 1}, x: cluster, y: item, panels: alpha}
