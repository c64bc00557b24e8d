# The loss is from Pettersen et al. (2024).
extends: _laptop.yaml
description: The paper's closing hypothesis again. Does a loss that preserves distances make grid cells without a
  special readout?
task: {readout: {type: gaussian}, distances: {}, readout_weight: 0}
model: {units: 128, recurrent_penalty: 0}
training: {steps: 3000, batch_size: 48, optimizer: {lr: 3e-3}}
sweep:
  losses:
    cases:
      distances_and_activity: {}
      distances_alone: {task.distances.activity: 0}
      with_the_target: {task.readout_weight: 0.003}
      mostly_the_target: {task.readout_weight: 0.03}
      target_alone: {task: {distances: null, readout_weight: 0.003}}
  seed: [0, 1, 2]
scales:
  paper:
    task.readout: {type: gaussian, cells: 512}
claims:
  preserving_distances_makes_grids:
    says: With no target, preserving short distances with many active units makes grid cells. A Gaussian target makes none.
    paper: a hypothesis, not tested
    value: &untargeted {of: grid.share, where: {losses: distances_and_activity}}
    control: &target_alone {of: grid.share, where: {losses: target_alone}}
    expect: {above: 0.05}
  they_need_many_active_units:
    says: Without the reward for activity, preserving distances makes no grid cells.
    value: *untargeted
    control: {of: grid.share, where: {losses: distances_alone}}
    expect: {above: 0.05}
    known_gap: In some networks it does.
  grids_survive_a_gaussian_target:
    says: They remain when the network must also output Gaussian place cells.
    paper: a hypothesis, not tested
    value: {of: grid.share, where: {losses: with_the_target}}
    control: *target_alone
    expect: {above: 0.05}
  a_heavier_target_removes_them:
    says: With ten times the weight on that target, they are gone.
    value: {of: grid.share, where: {losses: mostly_the_target}}
    control: {of: grid.share, where: {losses: with_the_target}}
    expect: {below: 0.05}
    known_gap: Nearly all go, but not quite enough.
  those_networks_path_integrate:
    says: With the lighter target, the network reports its position to within 10 cm. The control stays at the start.
    value: {of: decoding.error, where: {losses: with_the_target}}
    control: {of: decoding.staying_error, where: {losses: with_the_target}}
    expect: {below: 0.1}
figures:
  rate_maps: {type: gallery, title: The best-scoring units, of: maps.rate_map, rows: losses, sort_by: grid.score60}
