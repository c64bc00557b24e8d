description: The filter beside its baselines on two small tables of measurements.
extends: _base.yaml
task: {type: bundled_data}
sweep:
  method:
    cases:
      rcrp_predictive: {model: {type: recursive_crp, rule: predictive}}
      sugs: {model: {type: sugs}}
      online_crp: {model: {type: online_crp}}
      gibbs: {model: {type: collapsed_gibbs}}
      rcrp_scrambled_features: {model: {type: recursive_crp, rule: predictive}, task.scrambled: true}
  data:
    cases:
      wine: {task.name: wine, model.likelihood: {type: gaussian, variance: 1}}
      iris: {task.name: iris, model.likelihood: {type: gaussian, variance: 0.15}}
  seed: {range: [5]}
scales:
  quick: {sweep: {seed: [0, 1]}}
  paper: {sweep: {seed: {range: [20]}, method: {cases: {gibbs: {model: {sweeps: 1000}}}}}}

claims:
  comparable_scores:
    says: The filter's AMI is within 0.1 of Gibbs's.
    value:
      of: scores.ami
      where: {method: rcrp_predictive}
      minus: &gibbs {of: scores.ami, where: {method: gibbs}}
    control: {of: scores.ami, where: {method: rcrp_scrambled_features}, minus: *gibbs}
    expect: {above: -0.1}

figures:
  score_against_runtime: {panels: data}
