description: >-
  One network learns six tasks. Silencing one cluster of its units while it responds harms some tasks and spares others
  (Yang et al., 2019).
task:
  type: mod_cog
  tasks: [go, anti, rtgo, rtanti, dlygo, dlyanti]
model: {type: rnn, units: 128, bias: true, noise: 0.1}
training: {steps: 1200, batch_size: 64, optimizer: {type: adam, lr: 3e-3}, schedule: {type: cosine}, clip: 1}
analyses:
  intact: {type: performance}
  clusters: {type: task_clusters, least: 6, most: 6}
  silenced:
    type: performance
    under:
      - type: silence
        during: decision
        # The cluster whose activity varies most in the anti tasks, compared with the tasks that respond toward a stimulus.
        units:
          of: clusters.variance
          where: {rule: [anti, rtanti, dlyanti]}
          minus: {rule: [go, rtgo, dlygo]}
          best_of: clusters.cluster
sweep:
  seed: {range: [0, 10, 1]}
  shuffled: {path: analyses.silenced.under.0.units.shuffled, values: [false, true]}
  period: {path: analyses.silenced.under.0.during, values: [fixation, stimulus, decision]}
claims:
  harms_some_tasks:
    says: Without the cluster during the response, the anti tasks are done worse than the others, by over ten points.
    value:
      of: silenced.last_step
      where: {shuffled: false, period: decision, rule: [go, rtgo, dlygo]}
      minus: {of: silenced.last_step, where: {shuffled: false, period: decision, rule: [anti, rtanti, dlyanti]}}
    control:
      of: silenced.last_step
      where: {shuffled: true, period: decision, rule: [go, rtgo, dlygo]}
      minus: {of: silenced.last_step, where: {shuffled: true, period: decision, rule: [anti, rtanti, dlyanti]}}
    expect: {above: 0.1}
  spares_the_others:
    says: The other tasks stay above 80%, which they do not when as many random units are silenced.
    value: {of: silenced.last_step, where: {shuffled: false, period: decision, rule: [go, rtgo, dlygo]}}
    control: {of: silenced.last_step, where: {shuffled: true, period: decision, rule: [go, rtgo, dlygo]}}
    expect: {above: 0.8}
    known_gap: They do in six networks of ten. In the others, every task needs the cluster.
figures:
  lesions: {type: heatmap, of: silenced.last_step, x: rule, y: period, panels: shuffled}
