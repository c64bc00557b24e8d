description: Do local masks learn Mod-Cog faster than dense networks, and does that survive fair controls?
extends: _base.yaml
task: {test_trials: 16}
model: {units: 324, self_init: null}  # On 18 x 18 units, radius 2 keeps 4.0% of the synapses.
training:
  steps: 1500
  optimizer: {lr: 6e-3, betas: [0.9, 0.999]}
  schedule: {type: constant}
  clip: null
  evaluate_every: 125
analyses:
  performance: {task: {test_trials: 64}}
  speed: {type: learning_speed, threshold: 0.3}
  synapses: {type: synapses}
sweep:
  seed: {range: [6]}
  wiring:
    cases:
      autapses: {model.connectivity: {type: autapses}}
      local: {model.connectivity: {type: local}, sweep: {model.connectivity.radius: [1, 2, 4]}}
      dense: {sweep: {training.optimizer.lr: [1e-3, 6e-3]}}
      random: {model.connectivity: {type: random, radius: 2}}
      equal_synapses: {model.units: 65, training.clip: 1}  # 65² is 324 x 13, as at radius 2.
      local_clipped: {model.connectivity: {type: local, radius: 4}, training.clip: 1}
      dense_clipped: {training.clip: 1, sweep: &rates {training.optimizer.lr: [2.5e-3, 6e-3]}}
      four_percent_clipped: {model.connectivity: {type: local, radius: 2}, training.clip: 1, sweep: *rates}
scales:
  quick:
    model.units: 144
    training: {steps: 750}
    analyses.speed.threshold: 0.2
    sweep: {wiring: {cases: {equal_synapses: {model.units: 43}}}}
    claims:  # On so few units radius 2 keeps 9%, and training ends before the curves part.
      four_percent_is_enough: null
      sparse_learns_faster: null
      the_best_density_is_between_the_ends: null
      beats_tuned_dense: null
      beats_equal_synapses: null
      locality_matters: null
  workstation:  # On 30 x 30 units, radius 3.5 keeps 4.1% of the synapses. A rate of 6e-3 ruins a dense network this large.
    model.units: 900
    training: {precision: bfloat16, optimizer: {lr: 2.5e-3}}
    sweep:
      seed: {range: [3, 8]}
      wiring:
        cases:
          local: null
          dense: null
          random: null
          equal_synapses: null
          local_clipped: null
          dense_clipped: {sweep: &larger_rates {training.optimizer.lr: [1e-3, 2.5e-3]}}
          four_percent_clipped: {model.connectivity: {radius: 3.5}, sweep: *larger_rates}
    claims:
      four_percent_is_enough:  # No pilot has chosen the rates at this size, so each side gets the better of its two.
        value:
          <<: &either_rate {mean_over: [seed], reduce: max}
          where: {lr: [1e-3, 2.5e-3]}
          minus: &better_dense {<<: *either_rate, where: {lr: [1e-3, 2.5e-3]}}
        control: {minus: *better_dense}
      sparse_learns_faster: null
      sparse_needs_less_data: null
      the_best_density_is_between_the_ends: null
      beats_tuned_dense: null
      beats_equal_synapses: null
      locality_matters: null
    figures:
      learning: {where: {wiring: [four_percent_clipped, dense_clipped, autapses]}}
      local_curves: null
      dense_curves: null
  paper:  # Radius 6 keeps 4.5% of the synapses.
    training.evaluate_every: 250
    analyses.speed.threshold: 0.5
    sweep:
      wiring:
        cases:
          local: {sweep: {model.connectivity.radius: [1, 2, 4, 6, 10, 15, 20]}}
          dense: {sweep: {training.optimizer.lr: [3e-4, 1e-3]}}
          random: {model.connectivity: {radius: 6}}
          equal_synapses: {model.units: 532}
          local_clipped: {model.connectivity: {radius: 10}}
          dense_clipped: {sweep: &paper_rates {training.optimizer.lr: [1e-4, 3e-4, 1e-3]}}
          four_percent_clipped: {model.connectivity: {radius: 6}, sweep: *paper_rates}
    claims:  # No pilot has chosen these. Radius 10 and the rate are the reproduction's.
      four_percent_is_enough:
        value: {where: {lr: 1e-3}, minus: &paper_rate {where: {lr: 1e-3}}}
        control: {minus: *paper_rate}
      sparse_learns_faster: &paper_mask {value: {where: {radius: 10}}}
      sparse_needs_less_data: *paper_mask
      the_best_density_is_between_the_ends: *paper_mask
      beats_tuned_dense: {value: {minus: *paper_rate}, control: {minus: *paper_rate}}
      locality_matters: {value: {where: {radius: 6}}}
      beats_equal_synapses: {value: {where: {radius: 6}}}
    figures: {learning: {where: {lr: 3e-4}}}

confirm:
  seeds: [8, 16]
  claims: [four_percent_is_enough, sparse_learns_faster, sparse_needs_less_data, the_best_density_is_between_the_ends,
    beats_tuned_dense]
# Each claim names its mask and rate, so none is picked on the seeds that judge it. They are the pilots' best, but the
# unclipped dense network has the paper's rate.
claims:
  four_percent_is_enough:
    statement: 25
    says: After 1,500 updates, a local mask with 4% of the synapses is within 0.05 of a dense network, if both are clipped and tuned.
    paper: density down to 4%
    value:
      of: performance.mean_last_step
      where: {wiring: four_percent_clipped, lr: 2.5e-3}
      minus: &dense_score {of: performance.mean_last_step, where: &tuned {wiring: dense_clipped, lr: 2.5e-3}}
    control: {of: performance.mean_last_step, where: {wiring: autapses}, minus: *dense_score}
    expect: {above: -0.05}
  sparse_learns_faster:
    statement: 30
    says: Trained as in the paper, with no clipping, the best local mask learns faster than a dense network. Autapses do not.
    value:
      of: speed.area
      where: &best {wiring: local, radius: 4}
      minus: &dense_area {of: speed.area, where: &dense {wiring: dense, lr: 1e-3}}
    control: {of: speed.area, where: {wiring: autapses}, minus: *dense_area}
    expect: {above: 0.02}
    known_gap: The mask does learn faster, but so do autapses, because a dense network trains badly with no clipping.
  sparse_needs_less_data:
    statement: 30
    says: It reaches the threshold of performance from at least a tenth fewer trials. Autapses do not.
    value:
      of: speed.trials
      where: *best
      divided_by: &dense_trials {of: speed.trials, where: *dense, skip_nan: true}
    control: {of: speed.trials, where: {wiring: autapses}, skip_nan: true, divided_by: *dense_trials}
    expect: {below: 0.9}
    known_gap: The mask does need fewer trials, but so do autapses. Most dense networks never reach the threshold, and their seeds are left out.
  the_best_density_is_between_the_ends:
    statement: 30
    says: It learns faster than autapses too, so sparser is not simply better. The dense network does not.
    value: {of: speed.area, where: *best, minus: &sparsest {of: speed.area, where: {wiring: autapses}}}
    control: {of: speed.area, where: *dense, minus: *sparsest}
    expect: {above: 0.02}
  beats_tuned_dense:
    statement: 30
    says: With gradient clipping for both, it also learns faster than a dense network with a tuned rate. Autapses do not.
    value: {of: speed.area, where: {wiring: local_clipped}, minus: &tuned_area {of: speed.area, where: *tuned}}
    control: {of: speed.area, where: {wiring: autapses}, minus: *tuned_area}
    expect: {above: 0.02}
  beats_equal_synapses:
    says: The 4% mask learns faster than a small dense network with as many synapses.
    value:
      of: speed.area
      where: {wiring: local, radius: 2}
      minus: &small_dense {of: speed.area, where: {wiring: equal_synapses}}
    control: {of: speed.area, where: {wiring: autapses}, minus: *small_dense}
    expect: {above: 0.02}
  locality_matters:
    says: It learns faster than a mask with as many synapses placed at random.
    value:
      of: speed.area
      where: {wiring: local, radius: 2}
      minus: &random {of: speed.area, where: {wiring: random}}
    control: {of: speed.area, where: {wiring: autapses}, minus: *random}
    expect: {above: 0.02}
    known_gap: A random mask learns as fast. Sparsity helps, wherever the synapses are.

figures:
  learning:
    type: curves
    of: training.mean_last_step
    where: {wiring: [local_clipped, four_percent_clipped, dense_clipped, autapses], lr: 2.5e-3}
    x: evaluation_step
    color: wiring
    band: interval
  speed_against_density: {type: scatter, of: speed.area, against: synapses.density, color: wiring, log: x}
  local_curves:
    type: curves
    of: training.mean_last_step
    where: {wiring: local}
    x: evaluation_step
    color: radius
  dense_curves:
    type: curves
    of: training.mean_last_step
    where: {wiring: [dense, dense_clipped]}
    x: evaluation_step
    color: lr
    panels: wiring
