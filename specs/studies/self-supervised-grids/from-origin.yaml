extends: _continuing.yaml
description: Is it going on from batch to batch that makes modules? Here longer paths all start at the origin.
sweep:
  walks:
    cases:
      continuing: {}
      from_origin: {task: {restart: 1, walkers: 2, steps: 60}, training.batch_size: 16}
scales:
  paper:
    sweep: {walks: {cases: {from_origin: {training.batch_size: 128}}}}
claims:
  one_lattice_from_the_origin:
    says: With as many states in a batch, but every path from the origin, the whole code repeats.
    value: {of: modules.repeat, where: {walks: from_origin}}
    control: {of: modules.repeat, where: {walks: continuing}}
    expect: {above: 0.9}
  it_is_tuned_all_the_same:
    says: Position explains those states all the same, so the control is a fair one.
    value: {of: maps.spatial_r2, where: {walks: from_origin}}
    expect: {above: 0.75}
figures:
  modules: {type: module_gallery, rows: walks}
