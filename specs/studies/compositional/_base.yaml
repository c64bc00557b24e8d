# Ramesh, Lubana, Khona, Dick and Tanaka, "Compositional Capabilities of Autoregressive Transformers",
# ICML 2024. The paper's figures and the paper scale's settings are second-hand.
task: {type: compositions, length: 3}
model: {type: transformer, layers: 1, heads: 2, width: 64, init_std: 0.1}
training:
  steps: 1000
  batch_size: 32
  clip: 1
  optimizer: {type: adamw, lr: 3e-3, betas: [0.9, 0.95], weight_decay: 0.1}
  schedule: {type: cosine, warmup: 50, floor: 0.05}
analyses:
  test: {type: performance}
sweep:
  seed: [0, 1, 2]
scales:
  quick:
    sweep: {seed: [0]}
  paper:
    resources: {gpus: 0.5, or_less: true}
    task: {length: 6, loss_on: all, test_prompts: 10000}
    model: {layers: 12, heads: 12, width: 120, init_std: 0.02}
    training:
      steps: 19500
      batch_size: 512
      optimizer: {lr: 3e-4, weight_decay: 1e-3}
      schedule: {warmup: 200, floor: 0.2}
