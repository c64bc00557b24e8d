name: dimensionality/transformer
extends: compositional/generalisation
analyses:
  activity: {type: dimensionality}
  learning: null
sweep:
  setting: {cases: {short: null, short_lstm: null, untrained: {training: {type: none}}}}
claims: null
figures: null
