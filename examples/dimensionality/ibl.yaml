name: dimensionality/ibl
extends: ibl/mechanism
analyses:
  activity: {type: dimensionality}
sweep:
  seed: [0, 1, 2]
claims: null
figures: null
