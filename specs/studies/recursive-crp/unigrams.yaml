description: Does the filter find the topics of a stream of documents?
extends: _base.yaml
task: {type: unigrams}
sweep:
  method:
    cases:
      # The paper's filter seeds a topic with 10 of every word. The baselines are told the true prior.
      rcrp: {model: {type: recursive_crp, likelihood: &seeded {type: dirichlet_multinomial, pseudocount: 10}}}
      rcrp_as_coded: {model: {type: recursive_crp, likelihood: *seeded, rule: code, tolerance: 0}}
      rcrp_predictive:
        model:
          type: recursive_crp
          rule: predictive
          likelihood: &told {type: dirichlet_multinomial, pseudocount: 0.3}
      sugs: {model: {type: sugs, likelihood: *told}}
      online_crp: {model: {type: online_crp, likelihood: *told}}
      gibbs: {model: {type: collapsed_gibbs, likelihood: *told}}
      variational: {model: {type: variational_unigrams, likelihood: *told, starts: 5}}
      rcrp_identical_topics: {model: {type: recursive_crp, likelihood: *seeded}, task.identical: true}
  model.alpha: [0.01, 1, 5, 10]
  seed: {range: [5]}
scales:
  quick: {sweep: {model.alpha: [1, 5], seed: [0, 1]}}
  paper:
    sweep:
      model.alpha: {linspace: [0.01, 10.01, 11]}
      method: {cases: {gibbs: {model: {sweeps: 1000}}, variational: {model: {starts: 15}}}}

confirm:
  seeds: [10, 20]
  claims: [comparable_scores]
claims:
  finds_the_topics:
    says: The filter's AMI is above 0.75 at every α.
    paper: 0.88 to 0.76 (Fig. 8)
    value: {of: scores.ami, where: {method: rcrp}, mean_over: [seed], reduce: min}
    control: {of: scores.ami, where: {method: rcrp_identical_topics}, reduce: max}
    expect: {above: 0.75}
  comparable_scores:
    statement: 36
    says: It is within 0.1 of the better of Gibbs and variational Bayes.
    value:
      of: scores.ami
      where: {method: rcrp}
      minus: &offline {of: scores.ami, where: {method: [gibbs, variational]}, mean_over: [seed, alpha], reduce: max}
    control: {of: scores.ami, where: {method: rcrp_identical_topics}, minus: *offline}
    expect: {above: -0.1}

figures:
  scores: {type: curves, of: scores.ami, x: alpha, color: method}
