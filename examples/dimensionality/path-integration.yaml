name: dimensionality/path-integration
extends: no-free-lunch/readouts
analyses:
  activity: {type: dimensionality}
claims: null
figures: null
