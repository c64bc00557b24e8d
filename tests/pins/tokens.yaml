_model: &model {type: transformer, layers: 2, width: 8, init_std: 0.3}
_short: &short {type: gradient, steps: 6, batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.01}}

sums:
  task: {type: modular_arithmetic, modulus: 7, held_out: 0.4}
  model: {<<: *model, norm: none, activation: relu, position_encoding: sinusoidal}
  training: {<<: *short, batch_size: all, evaluate_at: {logspace: [1, 6, 3]}}
  analyses:
    weights: {type: weights, fourier: {period: 7}}
    speed: {type: learning_speed, metric: test_loss, after: train_loss, falling: true, threshold: 5}
repeats:
  task: {type: repeated_sequences, vocabulary: 8, length: 9, distances: [3, 6], size: 100}
  model: {<<: *model, norm: rms, activation: swiglu, position_encoding: rotary}
  training: *short
  analyses:
    test: {type: performance}
    heads: {type: head_scores, pick: {highest: 1}}
table:
  task: {type: token_table, file: lines.txt, held_out: 0.5}
  model: *model
  training: *short
  analyses:
    test: {type: performance}
facts:
  task: {type: zipf_facts, vocabulary: 4, key_length: 2, size: 200}
  model: *model
  training: *short
  analyses:
    law: {type: power_law, of: training.final_loss, over: [width]}
  sweep: {model.width: [4, 8, 16]}
lora:
  task: {type: text, file: lines.txt, length: 8, held_out: 0.5}
  model: {type: pretrained, name: llama, lora: {rank: 2}}
  training: *short
  analyses:
    audit: {type: membership}
