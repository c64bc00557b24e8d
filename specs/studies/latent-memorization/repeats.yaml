extends: _ordinary.yaml
description: How many exposures does a canary of ordinary tokens need?
task: {canaries: 8, repeats: [1, 2, 4, 8, 16, 32, 64]}
claims:
  repeats_drive_memorisation:
    says: The distance falls with each doubling of the exposures.
    paper: from 58.6 of 64 when seen once to 10.7 at 1000 or more (the authors' table)
    value: {of: factors.repeats_slope, where: {group: trained}}
    control: {of: factors.repeats_slope, where: {group: unseen}}
    expect: {below: -0.5}
figures:
  repeats: {type: curves, of: factors.by_repeats, x: exposures, color: group, log: x}
