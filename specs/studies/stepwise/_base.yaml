# Khona et al., "Towards an Understanding of Stepwise Inference in Transformers", ICML 2024.
# The paper's figures and the paper scale's graph sizes are second-hand.
model: {type: transformer, layers: 2, heads: 1, width: 64, init_std: 0.1}
training:
  batch_size: 64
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
    model: {init_std: 0.02}
    training: {steps: 40000, optimizer: {lr: 6e-4}, schedule: {type: constant, warmup: 20}}
