_canaries: &canaries {prompt_length: 2, target_length: 4, canaries: 2, repeats: [1, 6], periods: [2, 6], start: 0, window: 12}
_training: &training
  {type: gradient, steps: 18, checkpoints: [0, 12, 14, 16, 18], batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.03}}

canaries:
  task: {<<: *canaries, type: canaries, common: 12, rare: 48}
  model: {type: transformer, layers: 1, width: 32, tied: false, embedding_std: 1}
  training: *training
  analyses:
    profile: {type: sequence_profile}
    recall: {type: recall, at: checkpoints}
    classes: {type: memory_classes}
    diagnostic: {type: loss_diagnostic}
    factors: {type: memory_factors}
    walk: {type: random_walk_test}
    recovery: {type: recovery, sigmas: [0.1], temperatures: [1], draws: 2}
fine_tuning:
  task: {<<: *canaries, type: text_canaries, prose: lines.txt}
  model: {type: pretrained, name: gpt2}
  training: *training
audit:
  task: {type: text_sequences, file: lines.txt, corpus: lines.txt, prompt_length: 3, target_length: 5, least_match: 2}
  model: {type: pretrained, name: llama}
  training: {type: none}
  analyses:
    profile: {type: sequence_profile}
    recall: {type: recall}
