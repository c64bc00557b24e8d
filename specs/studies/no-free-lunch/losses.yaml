extends: _laptop.yaml
description: The paper's closing hypothesis. Do losses for capacity, robustness to noise and non-negativity make
  grid cells without a special readout?
task: {readout: {type: gaussian}}
sweep:
  added:
    cases:
      nothing: {}
      capacity: {task.capacity: 0.5}
      robustness: {model.noise: 0.1}
      non_negativity: {model.activation: tanh, task.negativity: 0.1}
      all: {model.activation: tanh, task.negativity: 0.1, task.capacity: 0.5, model.noise: 0.1}
  seed: [0, 1, 2]
scales:
  paper:
    task.readout: {type: gaussian, cells: 512}
claims:
  added_losses_make_grids:
    says: Added losses give grid cells with Gaussian place cells as the target.
    paper: a hypothesis, not tested
    value: {of: grid.share, where: {added: [capacity, robustness, non_negativity, all]}, mean_over: [seed], reduce: max}
    control: {of: grid.share, where: {added: nothing}}
    expect: {above: 0.05}
    known_gap: >-
      Beside a supervised Gaussian target, none of these losses makes units periodic, at these weights or much larger
      ones. Periodic codes do come from losses alone in the study self-supervised-grids.
figures:
  rate_maps: {type: gallery, title: The best-scoring units, of: maps.rate_map, rows: added, sort_by: grid.score60}
  grids_and_error: {type: scatter, of: grid.share, against: decoding.error, color: added}
