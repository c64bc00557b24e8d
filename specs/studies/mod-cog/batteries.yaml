description: How many different tasks does each battery hold?
task: {type: mod_cog}
training: {type: none}
analyses:
  size: {type: distinct_tasks}
sweep:
  task.battery: [20, 82, 126, 132]
  task.variant: [corrected, published]
  seed: [0, 1, 2]
scales:
  quick: {sweep: {seed: [0]}}
  paper: {sweep: {task.battery: [20, 82, 93, 126, 132]}}

confirm:
  seeds: 2  # The counts do not depend on the seed.
claims:
  the_count_is_126:
    statement: 27
    says: The rules give 126 tasks that differ, which is 6.3 times the 20. The control is the released battery.
    paper: up to 132, which the authors' repository corrects to 126
    value: {of: size.distinct, where: {battery: 132, variant: corrected}}
    control: {of: size.distinct, where: {battery: 82, variant: corrected}}
    expect: {at_least: 126, at_most: 126}

figures:
  sizes: {type: curves, of: size.distinct, x: battery, color: variant}
