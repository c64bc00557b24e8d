extends: _navigation.yaml
description: Which paths does a model write, and how does it fail while it learns?
training: {steps: 1200, evaluate_every: 50}
analyses:
  diversity: {type: path_diversity}
  cool: {type: path_diversity, temperatures: [0, 0.25, 0.5]}
  lengths: {type: path_lengths}
sweep:
  seed: {range: [6]}
scales:
  paper:
    training: {evaluate_every: 100}
    analyses: {diversity: {samples: 3000}}
confirm:
  seeds: [8, 16]
  claims: [accuracy_falls, diversity_peaks, shorter_than_paired]
claims:
  accuracy_falls:
    statement: 14
    says: Accuracy falls as the temperature rises from 0 to 3.
    paper: Fig. 4 (second-hand)
    value:
      of: diversity.accuracy
      where: {temperature: 0}
      minus: {of: diversity.accuracy, where: {temperature: 3}}
    control:
      of: diversity.accuracy
      where: {temperature: 0}
      minus: {of: diversity.accuracy, where: {temperature: 0.25}}
    expect: {at_least: 0.5}
  diversity_peaks:
    statement: 14
    says: In most networks, distinct correct paths are at least twice as many at some middle temperature as at either end. Up to 0.5 there is no such peak.
    paper: Fig. 4 (second-hand)
    value: {of: diversity.peak_over_ends, passes: {at_least: 2}}
    control: {of: cool.peak_over_ends, passes: {at_least: 2}}
    expect: {above: 0.5}
  shorter_than_pooled:
    says: The model's paths are shorter than the mean of all true paths, and a uniform sampler's are not.
    paper: generated paths are shorter than true ones (second-hand; its baseline is unknown)
    value: {of: lengths.pooled_ratio, where: {temperature: 1}}
    control: {of: lengths.uniform_pooled_ratio}
    expect: {below: 1}
    known_gap: Distant pairs dominate that mean, so a sampler with no bias falls as far short of it.
  shorter_than_paired:
    statement: 15
    says: The model's paths are shorter than the true paths of the same pairs.
    value: {of: lengths.paired_ratio, where: {temperature: 1}}
    control: {of: lengths.uniform_paired_ratio}
    expect: {below: 0.98}
    known_gap: Pair for pair, sampled paths are about as long as true ones and greedy paths longer.
  edges_before_planning:
    says: After 50 updates, greedy paths follow edges far more often than they end at the goal.
    paper: Fig. 5, missteps vanish about 200 steps before planning failures (second-hand)
    value:
      of: training.planning_failures
      where: &early {evaluation_step: 50}
      minus: {of: training.missteps, where: *early}
    control:
      of: training.planning_failures
      where: &untrained {evaluation_step: 0}
      minus: {of: training.missteps, where: *untrained}
    expect: {at_least: 0.3}
figures:
  temperature: {type: curves, of: [diversity.accuracy, diversity.diversity], x: temperature, panels: result}
  failures:
    type: curves
    of: [training.missteps, training.planning_failures]
    x: evaluation_step
    label: share of greedy paths
  lengths: {type: distribution, of: [lengths.pooled_ratio, lengths.paired_ratio], x: temperature, label: ratio}
