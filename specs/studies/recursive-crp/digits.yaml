description: Does the filter cluster handwritten digits? They stand in for the paper's Omniglot.
extends: _base.yaml
task: {type: bundled_data, name: digits}
sweep:
  method:
    cases:
      rcrp: {model: {type: recursive_crp}}
      rcrp_predictive:
        model: {type: recursive_crp, rule: predictive, likelihood: &narrow {type: gaussian, variance: 0.5}}
      sugs: {model: {type: sugs, likelihood: *narrow}}
      online_crp: {model: {type: online_crp, likelihood: *narrow}}
      gibbs: {model: {type: collapsed_gibbs, likelihood: *narrow}}
      variational: {model: {type: variational_gaussians, components: 30}}
      online_dp_means: {model: {type: online_dp_means}, sweep: &radii {model.radius: [3.5, 4, 4.5, 5]}}
      offline_dp_means: {model: {type: offline_dp_means}, sweep: *radii}
      rcrp_scrambled_features: {model: {type: recursive_crp}, task.scrambled: true}
  seed: {range: [6]}
scales:
  quick: {sweep: {seed: [0, 1, 2]}}
  paper:
    sweep:
      seed: {range: [10]}
      method: {cases: {gibbs: {model: {sweeps: 500}}, variational: {model: {starts: 15}}}}

confirm:
  seeds: [12, 24]
  claims: [comparable_scores, fraction_of_the_runtime, comparable_to_dp_means]
claims:
  comparable_scores:
    statement: 36
    says: Over orders of this one data set, the filter's AMI is within 0.1 of the better of Gibbs and variational Bayes.
    paper: AMI 0.50 to 0.41 on Omniglot (Fig. 7)
    value:
      of: scores.ami
      where: {method: [rcrp, rcrp_predictive]}
      mean_over: [seed]
      reduce: min
      minus: &offline {of: scores.ami, where: {method: [gibbs, variational]}, mean_over: [seed], reduce: max}
    control: {of: scores.ami, where: {method: rcrp_scrambled_features}, minus: *offline}
    expect: {above: -0.1}
  fraction_of_the_runtime:
    statement: 36
    says: It takes under half the time of the faster of the two.
    value:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by:
        of: training.cpu_seconds
        where: {method: [gibbs, variational]}
        mean_over: [seed]
        reduce: min
    control:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by: {of: training.cpu_seconds, where: {method: online_dp_means}}
    expect: {below: 0.5}
  comparable_to_dp_means:
    statement: 37
    says: Untuned, the filter's AMI is within 0.1 of that of DP-means at its best radius.
    value:
      of: scores.ami
      where: {method: rcrp}
      minus: &dp_means
        {of: scores.ami, where: {method: [online_dp_means, offline_dp_means]}, mean_over: [seed], reduce: max}
    control: {of: scores.ami, where: {method: rcrp_scrambled_features}, minus: *dp_means}
    expect: {above: -0.1}

figures:
  score_against_runtime:
    title: Handwritten digits. A point is one order of the data, and for DP-means one radius.
    where:
      method: [rcrp, rcrp_predictive, sugs, online_crp, gibbs, variational, online_dp_means, offline_dp_means]
