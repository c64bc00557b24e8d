description: Do the local masks of Mod-Cog let a network path integrate and form grid cells, and at what density?
extends: no-free-lunch/place-cells  # For its recipe. The dense runs are that experiment's, so a store has them already.
analyses:
  synapses: {type: synapses}
sweep:
  place_cells: null
  wiring:
    cases:
      local: {model.connectivity: {type: local}, sweep: {model.connectivity.radius: [0, 1, 2, 4, 6]}}
      random: {model.connectivity: {type: random}, sweep: {model.connectivity.radius: [2, 4]}}
      dense: {}
scales: null
claims: null
figures:
  scores: null
  rate_maps: {where: {wiring: local}, rows: radius}
  grids: {type: scatter, of: grid.share, against: synapses.density, color: wiring, log: x}
  error: {type: scatter, of: decoding.template_error, against: synapses.density, color: wiring, log: x}
