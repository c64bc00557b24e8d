extends: _base.yaml
description: Does the task make grid cells, or the readout?
sweep:
  readout:
    cases:
      dos: {}
      gaussian: {task.readout: {type: gaussian}}
      cartesian: {task.readout: {type: cartesian}}
scales:
  quick:
    sweep: {seed: [0, 1]}
claims:
  readout_makes_grids:
    says: Grid cells come from the readout, not from path integration.
    value: {of: grid.share, where: {readout: dos}}
    control: {of: grid.share, where: {readout: [gaussian, cartesian]}, reduce: max}
    expect: {above: 0.05}
figures:
  rate_maps: {type: gallery, of: maps.rate_map, rows: readout, sort_by: grid.score60}
  scores: {type: distribution, of: grid.score60, x: readout}
  loss: {type: curves, of: training.loss, color: readout, log: y}
  sc: {type: scatter, of: grid.share, against: decoding.error, color: readout}
  hm: {type: heatmap, of: grid.share, x: readout, y: seed}
