description: >-
  Context-dependent decisions (Mante et al., 2013) in networks of low and full rank, with and without Dale's law.
  A cue says which of two noisy stimuli to report.
task:
  type: neurogym
  env: ContextDecisionMaking-v0
  args:
    use_expl_context: true
    dt: 50
    timing: {fixation: 100, stimulus: [uniform, [500, 1500]], delay: 0, decision: 50}
  scored: [decision]
model: {type: rnn, units: 48, bias: true, time_constant: 4, noise: 0.05}
training:
  steps: 500
  batch_size: 32
  optimizer: {type: adam, lr: 1e-2}
  schedule: {type: cosine}
  clip: 1
  checkpoints: [0, 500]
analyses:
  performance: {type: performance, at: checkpoints}
  slow:
    type: slow_points
    at: checkpoints
    tolerance: 0.03
    # The channels are fixation, two for each stimulus, and two cues. At 0.5 a stimulus favours neither side.
    inputs: {first: [0, 0.5, 0.5, 0.5, 0.5, 1, 0], second: [0, 0.5, 0.5, 0.5, 0.5, 0, 1]}
  alike: {type: procrustes, over: [rank, dale, seed], at: checkpoints, trials: 256}
sweep:
  rank: {cases: {one: {model.rank: 1}, two: {model.rank: 2}, full: {}}}
  dale: {cases: {without: {}, with: {model.excitatory: 0.8}}}
  seed: [0, 1, 2]
claims:
  learns_the_task:
    says: Every kind of network learns to report the cued stimulus.
    value: {of: performance.accuracy, where: {step: 500}, mean_over: [seed], reduce: min}
    control: {of: performance.accuracy, where: {step: 0}, mean_over: [seed], reduce: max}
    expect: {above: 0.9}
  line_of_slow_points:
    says: In each context, a trained network of low rank has a line of slow points across its activity.
    value: {of: slow.line_length, where: {step: 500, rank: [one, two]}, mean_over: [seed, rank, dale], reduce: min}
    control: {of: slow.line_length, where: {step: 0, rank: [one, two]}, mean_over: [seed, rank, dale], reduce: max}
    expect: {above: 0.25}
  kind_outweighs_seed:
    says: Trained networks are more alike for sharing a rank and a law than for sharing a seed.
    value:
      of: alike.procrustes
      where: {step: 500, same_rank: false, same_dale: false, same_seed: false}
      minus: {of: alike.procrustes, where: {step: 500, same_rank: true, same_dale: true, same_seed: false}}
    control:
      of: alike.procrustes
      where: {step: 500, same_rank: false, same_dale: false, same_seed: false}
      minus: {of: alike.procrustes, where: {step: 500, same_rank: false, same_dale: false, same_seed: true}}
    expect: {above: 0.015}
    known_gap: Networks of one kind differ almost as much as those of different kinds, and the gap changes with the seeds.
figures:
  learning: {type: curves, of: training.loss, color: rank, panels: dale, log: y}
  lines: {type: distribution, of: slow.line_length, x: rank, panels: step}
