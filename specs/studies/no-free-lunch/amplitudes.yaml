extends: _laptop.yaml
description: How finely must a true difference of Gaussians be tuned? With a surround twice as wide as the
  centre, an inhibition of 0.25 cancels the centre's area, as a difference of softmaxes does by construction.
task: {readout: {type: difference_of_gaussians}}
analyses:
  spectrum: {type: target_spectrum}
sweep:
  task.readout.inhibition: [0.05, 0.1, 0.25, 0.5, 1.0]
  seed: [0, 1, 2]
scales:
  paper:
    task.readout: {type: difference_of_gaussians, cells: 512}
    sweep:
      model.activation: [relu, tanh]
      task.readout.sigma: [0.12, 0.2]
      task.readout.excitation: {logspace: [0.1, 10, 11]}
      task.readout.inhibition: {logspace: [0.1, 10, 11]}
    claims: {fragile_in_amplitude: null}  # Those amplitudes are not among these.
claims:
  fragile_in_amplitude:  # The amplitudes are chosen, so only the seeds are a sample.
    says: A difference of Gaussians makes grid cells if its surround balances its centre, and at none of the other amplitudes.
    paper: 1 of 1,086 runs matched a difference of softmaxes (second-hand)
    value: {of: grid.share, where: {inhibition: 0.25}, passes: {above: 0.05}}
    control: {of: grid.share, where: {inhibition: [0.05, 0.1, 0.5, 1.0]}, passes: {above: 0.05}, mean_over: [seed], reduce: max}
    expect: {above: 0.5}
figures:
  shares: {type: curves, title: Grid cells need the surround to balance the centre, of: grid.share, x: inhibition, log: x}
  spectra: {type: curves, title: Spectra of the targets, of: spectrum.power, x: wavenumber, color: inhibition}
