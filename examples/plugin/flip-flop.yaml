description: A network learns to hold bits, and its recurrent weights grow modes that can hold them.
plugins: [flip_flop.py, spectral_radius.py]
task: {type: flip_flop}
model: {type: rnn, units: 16, activation: tanh, init: uniform}
training: {steps: 200, batch_size: 32, optimizer: {type: adam, lr: 1e-2}, clip: 1, checkpoints: [0, 200]}
analyses:
  performance: {type: performance, at: checkpoints}
  spectrum: {type: spectral_radius, at: checkpoints}
  activity: {type: dimensionality}
sweep:
  task.bits: [1, 3]
  seed: [0, 1]
claims:
  holds_bits:
    says: The network holds the sign of the latest pulse.
    value: {of: performance.accuracy, where: {step: 200}, reduce: min}
    control: {of: performance.accuracy, where: {step: 0}}
    expect: {above: 0.95}
  grows_unstable_modes:
    says: Training pushes an eigenvalue past 1.
    value: {of: spectrum.radius, where: {step: 200}, reduce: min}
    control: {of: spectrum.radius, where: {step: 0}, reduce: max}
    expect: {above: 1}
figures:
  spectrum: {type: curves, of: spectrum.modulus, x: mode, color: step, panels: bits}
