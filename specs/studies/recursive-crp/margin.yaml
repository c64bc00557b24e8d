description: How far does the filter trail the offline methods on mixtures of three Gaussians? It is a close call, so it has many data sets.
extends: _base.yaml
task: {type: gaussian_mixture}
sweep:
  method:
    cases:
      rcrp:
        model: {type: recursive_crp}
        analyses: {relabelled: {type: hindsight_labels}, hindsight: {type: cluster_scores, labels: relabelled}}
      gibbs: {model: {type: collapsed_gibbs, likelihood: {type: gaussian, variance: 0.3, mean_variance: 6}}}
      variational: {model: {type: variational_gaussians}}
  model.alpha: [0.5, 1, 2]
  seed: {range: [100, 500]}  # The 20 seeds of `gaussians` were the pilot for their number.
scales:
  paper:
    sweep:
      method:
        cases:
          gibbs: {model: {sweeps: 1000}}
          variational: {model: {components: 100, starts: 15, iterations: 30}}

confirm:
  seeds: [100, 200, 400]
  claims: [comparable_scores]
claims:
  comparable_scores:
    statement: 36
    says: For α from 0.5 to 2, the filter's worst AMI is within 0.1 of the best of Gibbs and variational Bayes.
    paper: AMI 0.79 at α = 0.5, against 0.77 for variational Bayes and 0.64 for HMC (Fig. 6)
    value:
      of: scores.ami
      where: {method: rcrp}
      mean_over: [seed]
      reduce: min
      minus: &offline {of: scores.ami, where: {method: [gibbs, variational]}, mean_over: [seed], reduce: max}
    control: {of: scores.shuffled_ami, where: {method: rcrp}, minus: *offline}
    expect: {above: -0.1}
    known_gap: >-
      The paper's rule seeds each candidate at its own point, so it splits clusters as α grows. It matches
      variational Bayes, but trails collapsed Gibbs, which is stronger than the paper's HMC.
  labelling_on_arrival_is_the_cause:
    says: If the points are labelled again by the filter's final clusters, it is within 0.05. With the labels given on arrival it is not.
    value: {of: hindsight.ami, where: {method: rcrp}, mean_over: [seed], reduce: min, minus: *offline}
    control: {of: scores.ami, where: {method: rcrp}, mean_over: [seed], reduce: min, minus: *offline}
    expect: {above: -0.05}

figures:
  scores: {type: curves, of: scores.ami, x: alpha, color: method, band: interval}
