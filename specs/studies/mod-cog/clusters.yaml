description: Do units fall into more distinct functional clusters on Mod-Cog than on the 20 tasks?
extends: _base.yaml
model: {units: 196}
training: {steps: 4000}
analyses:
  clusters: {type: task_clusters}
  lesions: {type: lesions, by: clusters, variable: cluster, repeats: 1, task: {test_trials: 16}}
sweep:
  network:
    cases:
      # After neurogym's example for the 20 tasks, which has this noise and starts its self-weights at 0.5.
      dense_noisy: {model: {noise: 0.07, self_init: [0.5, 0.5]}, training.optimizer.lr: 3e-3}
      local: {model.connectivity: {type: local, radius: 3}}
  task.battery: [20, 82]
scales:
  quick:  # The silhouettes differ more between seeds than between batteries.
    claims: {more_distinct_on_mod_cog: null, more_distinct_with_local_masks: null}
  paper:
    sweep:
      network: {cases: {dense_noisy: {training.optimizer.lr: 3e-4}, local: {model.connectivity: {radius: 6}}}}

claims:
  more_distinct_on_mod_cog:
    says: In a noisy dense network, clusters are more distinct after training on Mod-Cog than on the 20 tasks.
    value:
      of: clusters.best_silhouette
      where: {network: dense_noisy, battery: 82}
      minus: {of: clusters.best_silhouette, where: {network: dense_noisy, battery: 20}}
    control:
      of: clusters.shuffled_silhouette
      where: {network: dense_noisy, battery: 82}
      minus: {of: clusters.shuffled_silhouette, where: {network: dense_noisy, battery: 20}}
    expect: {above: 0.02}
    known_gap: Mod-Cog's silhouette is no higher. It is only that of shuffled data that is lower.
  more_distinct_with_local_masks:
    says: The same is true of a locally connected network with no noise.
    value:
      of: clusters.best_silhouette
      where: {network: local, battery: 82}
      minus: {of: clusters.best_silhouette, where: {network: local, battery: 20}}
    control:
      of: clusters.shuffled_silhouette
      where: {network: local, battery: 82}
      minus: {of: clusters.shuffled_silhouette, where: {network: local, battery: 20}}
    expect: {above: 0.02}
    known_gap: The silhouettes are about equal.

figures:
  silhouettes: {type: curves, of: clusters.silhouette, x: k, color: battery, panels: network}
  task_variance:
    type: heatmap
    of: clusters.profile
    where: {network: dense_noisy, battery: 82}
    x: rank
    y: rule
    panels: seed
  lesions:
    type: heatmap
    of: lesions.last_step
    where: {network: dense_noisy, battery: 20}
    x: lesion
    y: rule
    panels: seed
