extends: _continuing.yaml
description: Do several independent modules emerge, if walks go on from batch to batch?
task: {walkers: 16}
model: {units: 48}
training: {batch_size: 48, checkpoints: [6000]}
analyses:
  outer_maps: {type: rate_maps, bins: 150, trials: 1500, task: &outer {box: 10, walk_steps: 160}}
  outer_places: {type: place_decoding, maps: outer_maps, far: 3.5, trials: 128, task: *outer}
  # Under one training state in a hundred lies over 8 m from the origin.
  wide_maps: &wide_maps {type: rate_maps, bins: 300, trials: 3000, task: &wide {box: 20, walk_steps: 400}}
  wide_places: &wide_places {type: place_decoding, maps: wide_maps, far: 8, trials: 128, task: *wide}
  early_maps: {<<: *wide_maps, at: [6000]}
  early_places: {<<: *wide_places, maps: early_maps, at: [6000]}
sweep:
  recipe:
    cases:
      full: {}
      no_capacity: {task: {capacity: 0, final_capacity: null}}
      untrained:
        training: {type: none}
        analyses: {outer_maps: null, outer_places: null, wide_maps: null, wide_places: null, early_maps: null, early_places: null}
scales:
  workstation:
    sweep:
      seed: {range: [6, 15]}  # Eight of nine make "most networks" firm.
confirm:
  seeds: 13  # The fewest with which a share of 0 is firmly under a quarter.
  claims: [periodic_codes, a_module_is_hexagonal, independent_hexagonal_modules, generalises]
claims:
  periodic_codes:
    statement: 22
    says: With no position targets, in at least a quarter of networks over 30% of the units come to repeat on a lattice.
    value: {of: modules.periodic_share, where: {recipe: full}, passes: {above: 0.3}}
    control: {of: modules.periodic_share, where: {recipe: untrained}, passes: {above: 0.3}}
    expect: &can {at_least: 0.25}
  a_module_is_hexagonal:
    statement: 22
    says: At least a quarter of networks have a module whose lattice is hexagonal.
    paper: 69° to 71° in one network (fitted to a figure)
    value: {of: modules.hexagonal, where: {recipe: full}, passes: {at_least: 1}}
    control: {of: modules.hexagonal, where: {recipe: untrained}, passes: {at_least: 1}}
    expect: *can
  independent_hexagonal_modules:
    statement: 23
    says: At least a quarter of networks have two hexagonal modules whose periods are over 20% apart.
    paper: three in one network, with one orientation (fitted to a figure)
    value: {of: modules.independent_hexagonal, where: {recipe: full}, passes: {at_least: 2}}
    control: {of: modules.independent_hexagonal, where: {recipe: untrained}, passes: {at_least: 2}}
    expect: *can
    known_gap: Networks have several modules, but most are sheared. The isometry term constrains only the sum over modules.
  several_modules:  # These three count lattices of any shape, which need not be grid cells.
    says: Most networks have two or more modules, each with a lattice of its own. Without the capacity term they do not.
    paper: three modules; one without the capacity term (second-hand)
    value: {of: modules.lattices, where: {recipe: full}, passes: {at_least: 2}}
    control: {of: modules.lattices, where: {recipe: no_capacity}, passes: {at_least: 2}}
    expect: {above: 0.5}
  modules_keep_their_own_place:
    says: In most networks, a module that is given the state of another place goes on from there, apart from the rest.
    value: {of: splicing.independent, where: {recipe: full}, passes: {at_least: 1}}
    control: {of: splicing.independent, where: {recipe: no_capacity}, passes: {at_least: 1}}
    expect: {above: 0.5}
  periods_are_distinct:
    says: In most networks, two of the modules have periods that are over 20% apart.
    paper: about 0.45, 0.75 and 1.3 m (read off a figure)
    value: {of: modules.independent, where: {recipe: full}, passes: {at_least: 2}}
    control: {of: modules.independent, where: {recipe: no_capacity}, passes: {at_least: 2}}
    expect: {above: 0.5}
  places_are_told_apart:
    says: In a 3 m box, nine states in ten are decoded to within 0.2 m of their place.
    value: {of: places.located, where: {recipe: full}}
    control: {of: places.located, where: {recipe: no_capacity}}
    expect: {above: 0.9}
  outer_places_are_told_apart:
    says: In a 10 m box, most states over 3.5 m from the origin are. About a sixth of training lies that far out.
    value: {of: outer_places.located, where: {recipe: full}}
    control: {of: outer_places.located, where: {recipe: no_capacity}}
    expect: {above: 0.5}
  generalises:
    statement: 24
    says: >-
      Over 8 m from the origin, on another kind of walk, most states tell their place from all others in a 20 m box.
      The control is the same network halfway through training.
    paper: lattices persist in boxes of 2 to 4 m
    value: {of: wide_places.located, where: {recipe: full}}
    control: {of: early_places.located, where: {recipe: full}}
    expect: {above: 0.5}
figures:
  modules: {type: module_gallery, where: {recipe: [full, no_capacity]}, rows: recipe}
  distance_curve:
    type: curves
    title: Distance between states
    of: distances.neural_distance
    where: {recipe: [full, no_capacity]}
    x: distance
    color: recipe
    band: interval
