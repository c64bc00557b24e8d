# Duan, Khona, Iyer, Schaeffer and Fiete, "Uncovering Latent Memories in Large Language Models", ICLR 2025.
# The paper follows Pythia through the Pile. Here canaries are planted, so that exposures are known exactly.
task: {type: canaries}
model: {type: transformer, layers: 2, heads: 4, width: 128, mlp_width: 256, tied: false, bias: true, embedding_std: 1}
training:
  batch_size: 8
  optimizer: {type: adam, lr: 2e-3}
  schedule: {type: constant, warmup: 50}
analyses:
  profile: {type: sequence_profile}
  recall: {type: recall, at: checkpoints}
sweep:
  seed: [0, 1, 2]
scales:
  quick:
    sweep: {seed: [0]}
  paper:
    resources: {gpus: 0.5, or_less: true}
    task: {prompt_length: 32, target_length: 64}
    model: {layers: 6, heads: 8, width: 512, mlp_width: 2048}
