description: What do the targets alone predict? No network is trained. A lattice needs the targets' spectrum to
  peak on a ring, and pattern-forming dynamics then grow one.
task: {type: path_integration, readout: {type: difference_of_softmaxes, cells: 512}}
training: {type: none}
analyses:
  spectrum: {type: target_spectrum}
  maps: {type: pattern_formation}
  grid: {type: grid_scores}
  periods: {type: grid_periods, scores: null}
sweep:
  readout:
    cases:
      dos: {}
      gaussian: {task.readout: {type: gaussian, cells: 512}}
      dog_unit: {task.readout: {type: difference_of_gaussians, cells: 512}}
      sod: {task.readout: {type: softmax_of_differences, cells: 512}}
  seed: [0, 1, 2]
scales:
  quick:
    sweep: {seed: [0, 1]}
  paper:
    analyses.maps.units: 256
confirm:
  seeds: [8, 16]
  claims: [only_dos_has_a_ring]
claims:
  only_dos_has_a_ring:
    statement: 32
    says: For most draws of the place cells, the spectrum of a difference of softmaxes peaks on a ring. That of three other targets does not.
    paper: a ring for the difference of softmaxes alone
    value: {of: spectrum.ring_contrast, where: {readout: dos}, passes: {above: 2}}
    control:
      of: spectrum.ring_contrast
      where: {readout: [gaussian, dog_unit, sod]}
      passes: {above: 2}
      mean_over: [seed]
      reduce: max
    expect: {above: 0.5}
  ring_grows_a_lattice:
    says: Pattern-forming dynamics turn that ring into evenly spaced fields, and any other spectrum into a blob.
    value: {of: grid.fields, where: {readout: dos}}
    control: {of: grid.fields, where: {readout: [gaussian, dog_unit, sod]}}
    expect: {at_least: 4}
figures:
  spectra: {type: curves, title: Spectra of the targets, of: spectrum.power, x: wavenumber, color: readout}
  patterns: {type: gallery, title: Patterns grown from noise, of: maps.rate_map, rows: readout, sort_by: grid.score60}
