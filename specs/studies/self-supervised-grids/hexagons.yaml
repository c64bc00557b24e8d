extends: _continuing.yaml
description: Do hexagonal modules of distinct periods emerge, given a fifth loss that the paper does not have?
# Chosen with 48 units, on seeds of 100 and over.
task: {isotropy: 0.06, restart: 0.015, final_capacity: 0.3}
sweep:
  seed: {range: [9]}  # Eight of nine make "most networks" firm.
  losses:
    cases:
      all_five: {}
      no_isotropy: {task.isotropy: 0}
      no_capacity: {task: {capacity: 0, final_capacity: null}}
scales:
  workstation:
    task.walkers: 16
    model.units: 48
    training.batch_size: 48
    sweep:
      seed: {range: [9, 18]}
      losses: {cases: {no_capacity: null}}
    claims: {isotropy_is_not_enough: null, modules_keep_their_own_place: null, places_are_told_apart: null}
claims:
  distinct_hexagonal_modules:
    says: Most networks have two or more hexagonal modules whose periods are over 20% apart. Without the isotropy term they do not.
    paper: three, of about 0.45, 0.75 and 1.3 m, with no such term (read off a figure)
    value: &two_hexagons {of: modules.independent_hexagonal, where: {losses: all_five}, passes: {at_least: 2}}
    control: {of: modules.independent_hexagonal, where: {losses: no_isotropy}, passes: {at_least: 2}}
    expect: {above: 0.5}
  isotropy_is_not_enough:
    says: Nor do they without the capacity term, so the isotropy term does not make them by itself.
    value: *two_hexagons
    control: {of: modules.independent_hexagonal, where: {losses: no_capacity}, passes: {at_least: 2}}
    expect: {above: 0.5}
  three_periods:
    says: Most networks have three such modules.
    paper: three
    value: {of: modules.independent_hexagonal, where: {losses: all_five}, passes: {at_least: 3}}
    control: {of: modules.independent_hexagonal, where: {losses: no_isotropy}, passes: {at_least: 3}}
    expect: {above: 0.5}
    known_gap: Many networks have only two periods, the finer of which several modules share.
  modules_keep_their_own_place:
    says: In most networks, two or more modules can each be given the state of another place, and go on from there.
    value: {of: splicing.independent, where: {losses: all_five}, passes: {at_least: 2}}
    control: {of: splicing.independent, where: {losses: no_capacity}, passes: {at_least: 2}}
    expect: {above: 0.5}
  places_are_told_apart:
    says: In a 3 m box, nine states in ten are decoded to within 0.2 m of their place.
    value: {of: places.located, where: {losses: all_five}}
    control: {of: places.located, where: {losses: no_capacity}}
    expect: {above: 0.9}
figures:
  modules: {type: module_gallery, rows: losses}
  shapes: {type: scatter, title: Each module's lattice, of: modules.angle, against: modules.short_side, color: losses}
