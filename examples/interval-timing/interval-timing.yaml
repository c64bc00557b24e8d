description: >-
  Does a network that times an interval follow one path at a speed that the cue sets, and does a push along that path
  shift its response (Wang et al., 2018)?
task: {type: interval_production, intervals: [12, 16, 20, 24]}
model: {type: rnn, units: 64, activation: tanh, bias: true, time_constant: 5, noise: 0.05}
training:
  steps: 1500
  batch_size: 32
  optimizer: {type: adam, lr: 5e-3}
  schedule: {type: cosine}
  clip: 1
  checkpoints: [0, 1500]
analyses:
  timing: {type: performance, by: [interval]}
  paths: {type: activity, by: [interval], align: timing, during: timing, at: checkpoints}
  whole: {type: activity, by: [interval], align: timing, window: [-4, 26]}
  carried_over: {type: linear_decoding, latents: [progress, elapsed], during: timing, across: [interval]}
  pushed:
    type: performance
    task: {intervals: [20]}
    under: [{type: push, align: timing, window: [10, 10]}]
  course: {type: activity, by: [interval], align: timing, window: [9, 11]}
sweep:
  seed: [0, 1, 2, 3, 4]
  task.target: [ramp, step]
  size: {path: analyses.pushed.under.0.scale, values: [-0.5, 0, 0.5]}
  towards:
    cases:
      random: {}
      forward:
        analyses.pushed.under.0:
          {direction: course.activity, where: {interval: 20, time: 11}, minus: {time: 9}, normalise: true}
claims:
  slower_for_longer:
    says: Activity moves more slowly when the interval is twice as long, at under 85% of the speed.
    value:
      of: paths.trajectory_speed
      where: {target: ramp, step: 1500, interval: 24}
      skip_nan: true
      divided_by: {of: paths.trajectory_speed, where: {target: ramp, step: 1500, interval: 12}, skip_nan: true}
    control:
      of: paths.trajectory_speed
      where: {target: ramp, step: 0, interval: 24}
      skip_nan: true
      divided_by: {of: paths.trajectory_speed, where: {target: ramp, step: 0, interval: 12}, skip_nan: true}
    expect: {below: 0.85}
  paths_stretch:
    says: >-
      A readout of the share of the interval that has passed carries over from the shortest interval to the longest.
      One of the steps that have passed does not.
    value: {of: carried_over.score, where: {target: ramp, latent: progress, fitted_interval: 12, interval: 24}}
    control: {of: carried_over.score, where: {target: ramp, latent: elapsed, fitted_interval: 12, interval: 24}}
    expect: {above: 0.5}
    known_gap: It held on the one pilot seed, and holds on none of these. Longer intervals take wider loops.
  paths_stretch_without_a_ramp:
    says: The same holds when the target is a step, which asks for nothing that stretches.
    value: {of: carried_over.score, where: {target: step, latent: progress, fitted_interval: 12, interval: 24}}
    control: {of: carried_over.score, where: {target: step, latent: elapsed, fitted_interval: 12, interval: 24}}
    expect: {above: 0.5}
    known_gap: It failed in the pilot too. With this target, a readout of elapsed steps carries over better.
  a_push_shifts_the_response:
    says: A push along the path in mid-interval brings the response forward, by over 1.5 steps for each unit of its length.
    value: {of: pushed.produced, where: {towards: forward}, along: size}
    control: {of: pushed.produced, where: {towards: random}, along: size}
    expect: {below: -1.5}
figures:
  paths: {type: trajectories, of: whole, where: {target: ramp}, components: [1, 2, 3]}
  pushes: {type: curves, of: pushed.produced, x: size, color: towards, panels: target}
