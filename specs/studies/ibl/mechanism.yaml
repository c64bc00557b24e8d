description: How does the network hold and update its beliefs about the stimulus and the block?
extends: _base.yaml
analyses:
  beliefs: {type: belief_plane, task: {concordance: 0.8}}
  carry_over: {type: carry_over, task: {concordance: 0.8}}
  circuit: {type: two_populations, task: {concordance: 0.8}}
  dynamics:
    type: fixed_points
    task: {concordance: 0.8}
    inputs:  # Left, right, reward.
      blank: [0, 0, 0]
      left: [1.2, 0.2, -0.05]
      right: [0.2, 1.2, -0.05]
      equal: [0.2, 0.2, -0.05]
      rewarded: [0, 0, 1]
      punished: [0, 0, -1]
sweep:
  trained:
    cases:
      with_blocks: {}
      without_blocks: {task.concordance: 0.5}
      never: {training: {type: none}}

confirm:
  seeds: [8, 16]
  claims: [beliefs_lie_in_a_plane, the_plane_tracks_the_posterior, evidence_moves_the_next_prior, inference_is_coupled, the_stimulus_belief_moves_faster]
claims:
  beliefs_lie_in_a_plane:
    statement: 39
    says: Two principal components tell the block as well as all 50 units do.
    paper: 82.5% against 82.6%
    value: {of: beliefs.decoding_loss, where: {trained: with_blocks}}
    control: {of: beliefs.decoding_loss, where: {trained: without_blocks}}
    expect: {below: 0.02}
  the_plane_tracks_the_posterior:
    statement: 39
    says: The plane's block coordinate follows the Bayesian belief in the block.
    value: {of: beliefs.block_correlation, where: {trained: with_blocks}}
    control: {of: beliefs.block_correlation, where: {trained: without_blocks}}
    expect: {above: 0.75}
  evidence_moves_the_next_prior:
    statement: 40
    says: A twentieth or more of an observation's effect is still there when the next trial begins, though the feedback has made it useless.
    value: {of: carry_over.share, where: {trained: with_blocks}}
    control: {of: carry_over.share, where: {trained: without_blocks}}
    expect: {above: 0.05}
  inference_is_coupled:
    statement: 40
    says: Each observation moves activity along the block axis, and does not in a network trained without blocks.
    paper: slope 0.18
    value: {of: beliefs.block_slope, where: {trained: with_blocks}}
    control: {of: beliefs.block_slope, where: {trained: without_blocks}}
    expect: {above: 0.05}
    known_gap: Observations move the block axis of the control too, though that axis tracks the block poorly. So this test cannot tell.
  the_stimulus_belief_moves_faster:
    statement: 40
    says: It moves the belief in the stimulus the same way, and more than twice as far.
    paper: slopes 0.84 and 0.18
    value: {of: beliefs.slope_ratio, where: {trained: with_blocks}}
    control: {of: beliefs.slope_ratio, where: {trained: without_blocks}}
    expect: {above: 2}
    known_gap: The ratio is as the paper says, but the control's is over 2 as well. So this test cannot tell.
  one_attractor_for_each_stimulus:
    says: A strong stimulus, held still, leaves a single attractor.
    value:
      of: dynamics.attractors
      where: {trained: with_blocks, input: [left, right]}
      passes: {at_least: 1, at_most: 1}
    expect: {at_least: 1}
  a_slow_mode_bridges_trials:
    says: On blank steps the dynamics have a slow mode, which carries the block from trial to trial.
    paper: a line attractor
    value: {of: dynamics.slowest, where: {trained: with_blocks, input: blank}}
    control: {of: dynamics.slowest, where: {trained: without_blocks, input: blank}}
    expect: {above: 0.75}
  only_one_mode_is_slow:
    says: There is only one such mode.
    value: {of: dynamics.next_slowest, where: {trained: with_blocks, input: blank}, reduce: max}
    control: {of: dynamics.slowest, where: {trained: with_blocks, input: blank}}
    expect: {below: 0.75}
  two_opposed_populations:
    says: The units form two populations, with more positive weights within each than across them.
    value: {of: circuit.separation, where: {trained: with_blocks}}
    control: {of: circuit.separation, where: {trained: never}}
    expect: {above: 0.2}

figures:
  flow: {type: flow_field, of: dynamics, where: {trained: with_blocks, input: [left, blank, right]}}
  plane:
    type: scatter
    of: beliefs.block_coordinate
    against: beliefs.stimulus_coordinate
    where: {trained: [with_blocks, without_blocks]}
    color: seed
    panels: trained
  tracking:
    type: scatter
    of: beliefs.block_coordinate
    against: beliefs.observer_belief
    where: {trained: [with_blocks, without_blocks]}
    panels: trained
  circuit:
    type: heatmap
    of: circuit.weight
    where: {trained: with_blocks}
    x: source
    y: target
    panels: seed
