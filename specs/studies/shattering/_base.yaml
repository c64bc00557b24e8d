# Nishi, Ramesh, Okawa, Khona, Tanaka and Lubana, "Representation Shattering in Transformers", ICML 2025.
# The paper's figures and the paper scale's settings are second-hand.
task: {type: knowledge_rings}
model: {type: transformer, layers: 2, heads: 12, width: 24, bias: true, init_std: fan_in}
training:
  steps: 10000
  checkpoints: [9500]
  batch_size: 64
  clip: 1
  log_every: 50
  optimizer: {type: adamw, lr: 0.01, betas: [0.9, 0.95], weight_decay: 0.2}
  schedule: {type: linear_decay, warmup: 100, start: 0.6, floor: 0.02}
analyses:
  test: {type: performance}
  geometry: {type: ring_geometry}
sweep:
  seed: [0, 1, 2]
scales:
  quick:
    sweep: {seed: [0]}
  paper:
    resources: {gpus: 0.5, or_less: true}
    task: {entities: 2048, context: 16, loss_on: all, test_contexts: 5, test_compositions: 10000}
    training: {steps: 150000, checkpoints: [142500], batch_size: 256, optimizer: {lr: 6e-4}}
