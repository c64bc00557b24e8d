name: dimensionality/mod-cog
extends: mod-cog/extensions
analyses:
  activity: {type: dimensionality}
sweep:
  wiring: {cases: {under_four_percent: null, untrained: {model.connectivity: {type: local, radius: 3}, training: {type: none}}}}
claims: null
figures: null
