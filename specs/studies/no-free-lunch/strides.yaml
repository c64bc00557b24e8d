extends: _laptop.yaml
description: Does the walk set the grid period? Here the length of a step is doubled, as a control for `widths`.
analyses:
  periods: {type: grid_periods}
sweep:
  task.dt: [0.04, 0.08]
  seed: [3, 4, 5]
scales:
  paper:
    sweep: {task.dt: [0.02, 0.04]}
figures:
  periods: {type: curves, of: periods.median_period, x: dt}
