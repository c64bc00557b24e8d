name: dimensionality/ibl
extends: ibl/mechanism
analyses:
  activity: {type: dimensionality}
claims: null
figures: null
