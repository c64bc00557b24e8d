extends: _base.yaml
description: Where does the grid period come from? The width of the place fields is swept.
analyses:
  periods: {type: grid_periods}
  spectrum: {type: target_spectrum}
  two_modules: {type: lattice_maps, units: 32, periods: [0.7, 1.0]}
  two_periods: {type: grid_periods, maps: two_modules, scores: null}
sweep:
  task.readout.sigma: [0.09, 0.11, 0.12, 0.13, 0.16]
  seed: {range: [3, 9]}
scales:
  quick:
    sweep: {task.readout.sigma: [0.12, 0.16]}
    claims:
      width_sets_period: {value: &both {where: {sigma: [0.12, 0.16]}}, control: null}
      one_module: {value: *both}
      fragile_in_width: null
      fragile_between_runs: null
  paper:
    sweep: {task.readout.sigma: {linspace: [0.08, 0.2, 13]}}
confirm:
  seeds: [7, 14]
  claims: [width_sets_period, one_module]
claims:
  width_sets_period:
    statement: 33
    says: Doubling the width of the place fields adds over 0.3 m to the grid period. Doubling the length of a step does not.
    paper: about 0.73, 1.07, 1.3 and 1.5 m at 0.08, 0.12, 0.15 and 0.2 m (read off a plot)
    value: {of: periods.median_period, where: &spread {sigma: [0.09, 0.12, 0.16]}, along: sigma, trend: log_slope}
    control: {of: periods.median_period, experiments: [strides], along: dt, trend: log_slope}
    expect: {above: 0.3}
  one_module:
    statement: 33
    says: Most networks have one module, where a brain has several. The control is a set of maps that is built with two periods.
    paper: unimodal periods
    value: {of: periods.modules, where: *spread, passes: &one {at_least: 1, at_most: 1}}
    control: {of: two_periods.modules, where: {sigma: 0.12}, passes: *one}
    expect: {above: 0.5}
  spectrum_predicts_period:
    says: The peak of the target's spectrum predicts the period, to within a quarter.
    value:
      of: periods.median_period
      where: {sigma: 0.12}
      divided_by: {of: spectrum.predicted_period, where: {sigma: 0.12}}
    control:
      of: periods.median_period
      where: {sigma: 0.16}
      divided_by: {of: spectrum.predicted_period, where: {sigma: 0.12}}
    expect: {above: 0.75, below: 1.25}
  fragile_in_width:
    says: A centimetre's change in field width all but removes the grid cells.
    paper: about 5% of units at 0.12 m, under 1% at 0.11 and 0.13 m
    value: {of: grid.share, where: {sigma: [0.11, 0.13]}}
    control: {of: grid.share, where: {sigma: 0.12}}
    expect: {below: 0.01}
    known_gap: >-
      At this size every width and every seed gives grid cells. The paper's networks are four times as wide, train a
      hundred times as long, and vary widely between seeds.
  fragile_between_runs:
    says: At widths from 0.11 to 0.13 m, over a quarter of the runs have next to no grid cells.
    paper: bands from near 0 to about 12% of units (read off a plot)
    value: {of: grid.share, where: {sigma: [0.11, 0.12, 0.13]}, passes: {below: 0.01}}
    expect: {above: 0.25}
    known_gap: At this size, runs differ far less than the paper's.
figures:
  periods:
    type: curves
    title: Field width sets the period
    of: [periods.median_period, spectrum.predicted_period]
    x: sigma
    label: period (m)
  modules: {type: distribution, title: Periods of high-scoring units, of: periods.period, x: sigma}
  rate_maps: {type: gallery, title: The best-scoring units, of: maps.rate_map, rows: sigma, sort_by: grid.score60}
