description: On mixtures of three Gaussians, does one pass match MCMC and variational Bayes at a fraction of the time?
extends: _base.yaml
task: {type: gaussian_mixture}
sweep:
  method:
    cases:
      # The paper's filter takes the variance as 1. The other Bayesian methods are told the true variances.
      rcrp: {model: {type: recursive_crp}, sweep: &alphas {model.alpha: [0.01, 0.5, 1, 2, 5]}}
      rcrp_as_coded: {model: {type: recursive_crp, rule: code, tolerance: 0}, sweep: *alphas}
      rcrp_predictive:
        model:
          type: recursive_crp
          rule: predictive
          likelihood: &told {type: gaussian, variance: 0.3, mean_variance: 6}
        sweep: *alphas
      sugs: {model: {type: sugs, likelihood: *told}, sweep: *alphas}
      online_crp: {model: {type: online_crp, likelihood: *told}, sweep: *alphas}
      gibbs: {model: {type: collapsed_gibbs, likelihood: *told}, sweep: *alphas}
      variational: {model: {type: variational_gaussians}, sweep: *alphas}
      online_dp_means: {model: {type: online_dp_means}, sweep: &radii {model.radius: [0.5, 1, 2, 3, 5]}}
      offline_dp_means: {model: {type: offline_dp_means}, sweep: *radii}
  seed: {range: [20]}
scales:
  quick:
    sweep: {seed: [0, 1, 2]}
    claims:  # Three data sets cannot decide these.
      comparable_scores_when_predictive: null
      comparable_to_dp_means: null
      better_than_sugs: null
  paper:
    sweep:
      method:
        cases:
          rcrp: &fine {sweep: {model.alpha: {range: [0.25, 6.1, 0.25]}}}
          rcrp_as_coded: *fine
          rcrp_predictive: *fine
          sugs: *fine
          online_crp: *fine
          gibbs: {<<: *fine, model: {sweeps: 1000}}
          variational: {<<: *fine, model: {components: 100, starts: 15, iterations: 30}}
          online_dp_means: &fine_radii {sweep: {model.radius: {range: [0.25, 6.1, 0.25]}}}
          offline_dp_means: *fine_radii

confirm:
  seeds: [20, 60, 180]
  claims: [fraction_of_the_runtime, comparable_to_dp_means, better_than_untuned_dp_means, slower_than_online_dp_means]
claims:
  comparable_scores_when_predictive:
    says: With the cluster means integrated out, the filter's worst AMI is within 0.1 of the best of Gibbs and variational Bayes.
    value:
      of: scores.ami
      where: {method: rcrp_predictive, alpha: [0.5, 1, 2]}
      mean_over: [seed]
      reduce: min
      minus: &offline
        of: scores.ami
        where: {method: [gibbs, variational], alpha: [0.5, 1, 2]}
        mean_over: [seed]
        reduce: max
    control: {of: scores.shuffled_ami, where: {method: rcrp_predictive}, minus: *offline}
    expect: {above: -0.1}
  fraction_of_the_runtime:
    statement: 36
    says: It takes under half the time of the faster of Gibbs and variational Bayes.
    paper: 1.3 s, against 4 s and 110 s (Fig. 5c)
    value:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by:
        of: training.cpu_seconds
        where: {method: [gibbs, variational]}
        mean_over: [seed, alpha]
        reduce: min
    control:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by: {of: training.cpu_seconds, where: {method: [sugs, online_dp_means]}}
    expect: {below: 0.5}
  comparable_to_dp_means:
    statement: 37
    says: At its best α, the filter's AMI is within 0.1 of that of DP-means at its best radius.
    value:
      of: scores.ami
      where: {method: rcrp}
      mean_over: [seed]
      reduce: max
      minus: &dp_means
        {of: scores.ami, where: {method: [online_dp_means, offline_dp_means]}, mean_over: [seed], reduce: max}
    control: {of: scores.shuffled_ami, where: {method: rcrp}, minus: *dp_means}
    expect: {above: -0.1}
  better_than_untuned_dp_means:
    statement: 37
    says: With no labels to tune by, over the same values of α and of the radius, it scores above either form of DP-means.
    value:
      of: scores.ami
      where: {method: rcrp, alpha: [0.5, 1, 2, 5]}
      minus: &untuned
        of: scores.ami
        where: {method: [online_dp_means, offline_dp_means], radius: [0.5, 1, 2, 5]}
        mean_over: [seed, radius]
        reduce: max
    control: {of: scores.shuffled_ami, where: {method: rcrp}, minus: *untuned}
    expect: {above: 0}
  slower_than_online_dp_means:
    statement: 37
    says: It takes longer than online DP-means, as the paper's own figure shows. It does not take longer than Gibbs.
    paper: DP-means is about 70 to 400 times faster (Fig. 5c, read by eye)
    value:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by: {of: training.cpu_seconds, where: {method: online_dp_means}}
    control:
      of: training.cpu_seconds
      where: {method: rcrp}
      divided_by: {of: training.cpu_seconds, where: {method: gibbs}}
    expect: {above: 1}
  better_than_sugs:
    says: The filter scores higher than SUGS.
    paper: SUGS reaches 0.63, and falls to 0 for α above 1 (Fig. 6)
    value:
      of: scores.ami
      where: {method: rcrp_predictive}
      minus: &sugs {of: scores.ami, where: {method: sugs}}
    control: {of: scores.shuffled_ami, where: {method: rcrp_predictive}, minus: *sugs}
    expect: {above: 0.02}
    known_gap: >-
      The published SUGS seeds clusters as the filter does, which puts every point in its own for α above 1.
      Given the prior predictive, it ties with the filter and is faster.

figures:
  score_against_runtime:
    where:
      method: [rcrp, rcrp_predictive, sugs, online_crp, gibbs, variational, online_dp_means, offline_dp_means]
  scores:
    type: heatmap
    of: scores.ami
    x: alpha
    y: method
    where: &bayesian {method: [rcrp, rcrp_as_coded, rcrp_predictive, sugs, online_crp, gibbs, variational]}
  clusters: {type: curves, of: scores.clusters, x: alpha, color: method, where: *bayesian}
  dp_means:
    type: curves
    of: scores.ami
    x: radius
    color: method
    where: {method: [online_dp_means, offline_dp_means]}
