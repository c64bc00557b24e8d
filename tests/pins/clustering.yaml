_stream: &stream
  task: {type: gaussian_mixture, points: 40}
  training: {type: stream}
  analyses: {scores: {type: cluster_scores}}
  unpinned: [training.cpu_seconds, training.seconds_so_far, growth.time_exponent]
_counts: &counts {<<: *stream, task: {type: unigrams, points: 30, words: 20}}

recursive:
  <<: *stream
  task: {type: crp_stream, points: 200}
  model: {type: recursive_crp, alpha: 2}
  analyses:
    scores: {type: cluster_scores}
    prior: {type: crp_prior, samples: [5, 20], task: {points: 10}}
    growth: {type: cost_growth, decades: 1}
predictive: {<<: *stream, task: {type: bundled_data, name: iris}, model: {type: recursive_crp, rule: predictive}}
counts: {<<: *counts, model: {type: recursive_crp, likelihood: {type: dirichlet_multinomial, pseudocount: 1}}}
binary:
  <<: *stream
  task: {type: table, file: binary.csv, labels: kind}
  model: {type: recursive_crp, likelihood: {type: bernoulli}}
shares:
  <<: *stream
  task: {type: table, file: shares.csv, labels: kind}
  model: {type: recursive_crp, rule: code, likelihood: {type: continuous_bernoulli}}
gibbs:
  <<: *stream
  model: {type: collapsed_gibbs, sweeps: 2}
  analyses: {revisions: {type: label_revisions, points: 20}}
online_crp: {<<: *stream, model: {type: online_crp}}
sugs: {<<: *stream, model: {type: sugs, likelihood: {type: gaussian, variance: 0.3, mean_variance: 6}}}
online_dp_means: {<<: *stream, model: {type: online_dp_means, radius: 1}}
offline_dp_means: {<<: *stream, model: {type: offline_dp_means, radius: 1}}
variational_gaussians: {<<: *stream, model: {type: variational_gaussians, components: 5, iterations: 5}}
variational_unigrams: {<<: *counts, model: {type: variational_unigrams, components: 5, iterations: 5}}
hindsight:
  <<: *stream
  model: {type: recursive_crp, alpha: 5}
  analyses: {again: {type: hindsight_labels}, scores: {type: cluster_scores, labels: again}}
