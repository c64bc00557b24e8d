extends: _base.yaml
description: Does the task make grid cells, or the readout? One network learns path integration with each of
  eight ways of writing the target.
analyses:
  noise: {type: noise_maps}
  noise_grid: {type: grid_scores, maps: noise}
  border: {type: border_scores}
  dimensions: {type: map_dimensionality}
  activity: {type: dimensionality}
sweep:
  readout:
    cases:
      dos: {}
      gaussian: {task.readout: {type: gaussian}}
      cartesian: {task.readout: {type: cartesian}}
      affine: {task.readout: {type: affine}}
      polar: {task.readout: {type: polar}}
      dog_unit: {task.readout: {type: difference_of_gaussians}}
      dog_balanced: {task.readout: {type: difference_of_gaussians, inhibition: 0.25}}
      sod: {task.readout: {type: softmax_of_differences}}
      untrained: {training: {type: none}}
  seed: [0, 1, 2]
scales:
  quick:
    analyses: {border: null, dimensions: null, activity: null}
    sweep:
      readout:
        cases: {affine: null, polar: null, dog_unit: null, dog_balanced: null, sod: null, untrained: null}
    claims:
      networks_path_integrate: {control: {of: decoding.staying_error, where: {readout: dos}}}
      readout_makes_grids: {control: {where: {readout: [gaussian, cartesian]}}}
      amplitudes_decide: null
    figures: {borders: null}
  paper:
    sweep:
      readout:
        cases:
          gaussian: {task.readout: {cells: 512}}
          affine: {task.readout: {cells: 512}, training.steps: 20_000}
          polar: {task.readout: {cells: 512}, training.steps: 20_000}
          dog_unit: {task.readout: {cells: 512}}
          dog_balanced: {task.readout: {cells: 512}}
          sod: {task.readout: {cells: 512}}
confirm:
  seeds: [7, 14]
  claims: [readout_makes_grids, amplitudes_decide]
claims:
  networks_path_integrate:
    says: Networks learn to path integrate to within 10 cm, with or without place cells as targets.
    paper: 65% (Cartesian), 90% (Gaussian) and 93% (DoS) of runs
    value: {of: decoding.error, where: {readout: [dos, gaussian, cartesian]}, reduce: max}
    control: {of: decoding.error, where: {readout: untrained}, reduce: min}
    expect: {below: 0.1}
  readout_makes_grids:
    statement: 32
    says: >-
      With a difference of softmaxes, most networks that integrate have over 5% grid-like units. With the best of six other
      readouts, most do not reach even 2%.
    paper: 2 to 3% of units with a difference of softmaxes
    value: {of: grid.share, where: {readout: dos}, only: {of: decoding.error, below: 0.1}, passes: {above: 0.05}}
    control:
      of: grid.share
      where: {readout: [gaussian, cartesian, affine, polar, dog_unit, sod]}
      passes: {at_least: 0.02}
      mean_over: [seed]
      reduce: max
    expect: {above: 0.5}
  amplitudes_decide:
    statement: 32
    says: A difference of Gaussians does as well if its surround balances its centre, and not if their amplitudes are equal.
    paper: 1 of 1,086 runs with other amplitudes matched a difference of softmaxes (second-hand)
    value: {of: grid.share, where: {readout: dog_balanced}, passes: {above: 0.05}}
    control: {of: grid.share, where: {readout: dog_unit}, passes: {at_least: 0.02}}
    expect: {above: 0.5}
  grids_exceed_noise:
    says: The share of grid-like units is more than the score finds in smoothed noise.
    value: {of: grid.share, where: {readout: dos}, reduce: min}
    control: {of: noise_grid.share, where: {readout: dos}, reduce: max}
    expect: {above: 0.05}
  any_unit_criterion:
    says: By the paper's laxer criterion, that any one unit scores above 0.8, DoS networks have grid cells and
      Cartesian ones do not.
    paper: 91% of DoS runs, 0% of Cartesian ones
    value: {of: grid.any_unit, where: {readout: dos}}
    control: {of: grid.any_unit, where: {readout: cartesian}}
    expect: {above: 0.5}
figures:
  rate_maps:
    type: gallery
    title: The best-scoring units for each readout
    of: maps.rate_map
    rows: readout
    sort_by: grid.score60
  scores: {type: distribution, title: Grid scores of all units, of: grid.score60, x: readout}
  grids_and_error:
    type: scatter
    title: Integrating well does not make grids
    of: grid.share
    against: decoding.error
    color: readout
    log: x
  learning:
    type: curves
    title: Training loss
    of: training.loss
    where: {readout: [dos, gaussian, cartesian]}
    color: readout
  borders: {type: distribution, title: Border scores of all units, of: border.score, x: readout}
