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

claims:
  about_seven_times_larger:
    statement: 27
    says: Mod-Cog has about seven times as many tasks as the 20 that it extends, counting only those that differ.
    paper: up to 132
    value: {of: size.growth, where: {battery: 132, variant: corrected}}
    control: {of: size.growth, where: {battery: 82, variant: corrected}}
    expect: {above: 6}

figures:
  sizes: {type: curves, of: size.distinct, x: battery, color: variant}
