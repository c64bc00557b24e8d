extends: _laptop.yaml
description: Do grid cells survive realistic place cells, with several fields of many sizes?
sweep:
  place_cells:
    cases:
      uniform: {}
      many_sizes: {task.readout: {sigma: [0.06, 1.0], surround: [1.25, 4.5]}}
      many_fields: {task.readout: {extra_fields: 3}}
      realistic: {task.readout: {extra_fields: 3, sigma: [0.06, 1.0], surround: [1.25, 4.5]}}
  seed: [0, 1, 2]
scales:
  paper:
    sweep:
      model.cell: [plain, ugrnn]
      place_cells:
        cases:
          varied:
            sweep:
              task.readout.extra_fields: [2, 3]
              task.readout.sigma: [0.12, [0.06, 0.24], [0.06, 1.0]]
              task.readout.surround: [2, [1.5, 2.5], [1.25, 4.5]]
confirm:
  seeds: [7, 14]
  claims: [realistic_cells_remove_grids]
claims:
  realistic_cells_remove_grids:
    statement: 32
    says: With realistic place cells as targets, most networks that integrate have under 2% grid-like units, which is the level of noise.
    paper: grid scores collapse
    value:
      of: grid.share
      where: {place_cells: realistic}
      only: {of: decoding.template_error, below: 0.1}
      passes: {below: 0.02}
    control: {of: grid.share, where: {place_cells: uniform}, passes: {below: 0.02}}
    expect: {above: 0.5}
  realistic_cells_still_integrate:
    says: Those networks path integrate all the same.
    paper: the error stays low
    value: {of: decoding.template_error, where: {place_cells: realistic}, reduce: max}
    control: {of: decoding.staying_error, where: {place_cells: realistic}, reduce: min}
    expect: {below: 0.1}
figures:
  rate_maps: {type: gallery, title: The best-scoring units, of: maps.rate_map, rows: place_cells, sort_by: grid.score60}
  scores: {type: distribution, title: Grid scores of all units, of: grid.score60, x: place_cells}
