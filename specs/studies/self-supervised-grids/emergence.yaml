extends: _base.yaml
description: Do periodic codes emerge with no position targets? Each loss, and the permutation of the batch, is
  removed in turn.
analyses:
  # An ablation must lack periodic maps, and not merely fail a gate. These codes have several fields in each cell.
  modules: {min_r2: null, most_fields: 4}
  large_maps: {type: rate_maps, bins: 80, trials: 4000, task: {box: 4, walk_steps: 60}}
  large_modules: {type: lattice_modules, maps: large_maps, min_r2: null, most_fields: 4}
  places: {type: place_decoding, far: 1}
sweep:
  loss_terms:
    cases:
      all: {}
      no_capacity: {task.capacity: 0}
      no_isometry: {task.isometry: 0}
      no_invariance: {task.invariance: 0, training.steps: 4000}
      no_separation: {task.separation: 0, training.steps: 4000}
      no_permutations: {task.permute: false, training.steps: 4000}
      small_sigma_g: {task.sigma_g: 0.15, training.steps: 4000}
scales:
  quick:
    training.steps: 6000
    analyses: {large_maps: null, large_modules: null}
    sweep:
      seed: [0, 1]
      loss_terms:
        cases: {no_isometry: null, no_separation: null, no_permutations: null, small_sigma_g: null}
    claims:
      tuning_without_targets: {control: {where: {loss_terms: no_invariance}}}
      periodic_codes: {control: {where: {loss_terms: no_invariance}}}
      tuning_holds_far_out: {control: {where: {loss_terms: no_invariance}}}
      permutations_are_needed: null
      larger_arena: null
      isometry_makes_hexagons: null
      small_sigma_gives_few_fields: null
      small_sigma_gives_place_cells: null
  paper:
    sweep:
      loss_terms:
        cases:
          no_invariance: {training.steps: 2_000_000}
          no_separation: {training.steps: 2_000_000}
          no_permutations: {training.steps: 2_000_000}
          small_sigma_g: {training.steps: 2_000_000}
claims:
  tuning_without_targets:
    says: The state comes to depend on position and not on the path, with no position targets.
    value: {of: maps.spatial_r2, where: {loss_terms: all}}
    control: {of: maps.spatial_r2, where: {loss_terms: no_invariance}, reduce: max}
    expect: {above: 0.75}
  periodic_codes:
    says: Much of the population is periodic in two dimensions.
    paper: hexagonal maps
    value: {of: modules.periodic_share, where: {loss_terms: all}}
    control: {of: modules.periodic_share, where: {loss_terms: [no_invariance, no_separation]}, reduce: max}
    expect: {above: 0.3}
  permutations_are_needed:
    says: Without permuted batches, spatial tuning is lost.
    paper: tuning is lost (second-hand)
    value: {of: maps.spatial_r2, where: {loss_terms: no_permutations}}
    control: {of: maps.spatial_r2, where: {loss_terms: all}}
    expect: {below: 0.4}
  tuning_holds_far_out:
    says: Position still sets the state over 1 m from the origin, beyond most training paths, and on another kind of walk.
    paper: lattices persist in boxes of 2 to 4 m
    value: {of: distances.far_r2, where: {loss_terms: all}}
    control: {of: distances.far_r2, where: {loss_terms: no_permutations}}
    expect: {above: 0.7}
  generalises:
    says: Out there, most states also tell their place from all others in the 3 m box.
    value: {of: places.located, where: {loss_terms: all}}
    expect: {above: 0.5}
    known_gap: The whole code repeats within about a metre, so each state fits many places.
  larger_arena:
    says: The lattices persist in a 4 m box, on longer walks.
    paper: lattices persist in boxes of 2 to 4 m
    value: {of: large_modules.periodic_share, where: {loss_terms: all}}
    control: {of: large_modules.periodic_share, where: {loss_terms: no_permutations}}
    expect: {above: 0.3}
  module_is_a_torus:
    says: Without the capacity term there is a single module, whose states trace a ring along each lattice direction.
    paper: three rings, in a run with one module (second-hand)
    value: {of: torus.ring_cv, where: {loss_terms: no_capacity}}
    control: {of: torus.shuffled_cv, where: {loss_terms: no_capacity}}
    expect: {below: 0.2}
  phases_are_even:
    says: That module's phases are spread evenly.
    value: {of: torus.phase_resultant, where: {loss_terms: no_capacity}}
    expect: {below: 0.2}
  several_periods:
    says: Several discrete periods can emerge, given the capacity term. Harmonics count here.
    paper: three modules; one without the capacity term (second-hand)
    value: {of: modules.periods, where: {loss_terms: all}, reduce: max}
    control: {of: modules.periods, where: {loss_terms: no_capacity}, reduce: max}
    expect: {at_least: 2}
    known_gap: Groups of units differ in the spacing of their fields, but all repeat only on the whole code's lattice.
  independent_modules:
    says: Several independent modules can emerge, of any shape. Harmonics of one lattice do not count.
    paper: three, about 0.45, 0.75 and 1.3 m (read off a figure)
    value: {of: modules.lattices, where: {loss_terms: all}, reduce: max}
    control: {of: modules.lattices, where: {loss_terms: no_capacity}, reduce: max}
    expect: {at_least: 2}
    known_gap: With short paths from the origin, the periods are harmonics of one lattice.
  isometry_makes_hexagons:
    says: The isometry term makes lattices hexagonal.
    paper: 69° to 71° (fitted to a figure); sheared or square without it (second-hand)
    value: {of: modules.main_angle, where: {loss_terms: all}}
    control: {of: modules.main_angle, where: {loss_terms: no_isometry}, skip_nan: true}
    expect: {below: 75}
    known_gap: With the capacity term, lattices are close to square whether or not the isometry term is on.
  small_sigma_gives_few_fields:
    says: A small σ_g leaves each unit one or two fields.
    paper: place-like cells (second-hand)
    value: {of: grid.fields, where: {loss_terms: small_sigma_g}, within: median, reduce: mean}
    control: {of: grid.fields, where: {loss_terms: all}, within: median, reduce: mean}
    expect: {at_least: 1, at_most: 2}
  small_sigma_gives_place_cells:  # A unit with hardly any tuning has one field too.
    says: Those units are place cells, which position explains as well as it must explain grid cells.
    paper: place-like cells (second-hand)
    value: {of: maps.spatial_r2, where: {loss_terms: small_sigma_g}}
    control: {of: maps.spatial_r2, where: {loss_terms: no_separation}}
    expect: {above: 0.75}
    known_gap: The fields are broad blobs and rings about the origin, and position explains under half of the variance.
figures:
  rate_maps: {type: gallery, title: The units with most fields, of: maps.rate_map, rows: loss_terms, sort_by: grid.fields}
  distance_curve: {type: curves, title: Distance between states, of: distances.neural_distance, x: distance, color: loss_terms}
  tuning: {type: distribution, of: maps.spatial_r2, x: loss_terms}
  rings:
    type: scatter
    title: The largest module along its two lattice directions
    of: torus.ring_sin
    against: torus.ring_cos
    where: {loss_terms: all}
    panels: wave
    color: seed
