description: >-
  Attention-only transformers learn to copy what followed a token earlier in the row. Two layers can, by forming
  induction heads, and one cannot (Olsson et al., 2022).
task: {type: repeated_sequences, vocabulary: 32, length: 24, distances: [6, 18], size: 20000, evaluated_rows: 256}
model: {type: transformer, heads: 2, width: 32, mlp_width: 0, tied: false, init_std: 0.1}
training:
  steps: 1000
  batch_size: 32
  optimizer: {type: adamw, lr: 1e-3}
  evaluate_every: 10
  checkpoints: {range: [0, 1001, 50]}
analyses:
  final: {type: performance}
  heads: {type: head_scores, at: checkpoints}
  onset: {type: learning_speed, metric: test_accuracy, threshold: 0.3}
  mastery: {type: learning_speed, metric: test_accuracy, threshold: 0.8}
  inducing: {type: head_scores, pick: {score: induction, above: 0.5}}
  # The circuit also needs a first-layer head that looks back one token, so the control is the one beside it.
  idle: {type: head_scores, pick: {score: previous_token, lowest: 1, layers: [0]}}
  without_inducing: {type: performance, under: [{type: silence, units: {of: inducing.picked}}]}
  without_idle: {type: performance, under: [{type: silence, units: {of: idle.picked}}]}
sweep:
  seed: [0, 1, 2]
  model.layers: [1, 2]
claims:
  two_layers_copy:
    says: Two layers learn to copy, and one does not.
    value: {of: final.test_accuracy, where: {layers: 2}}
    control: {of: final.test_accuracy, where: {layers: 1}}
    expect: {above: 0.9}
    expect_control: {below: 0.3}
  two_layers_form_induction_heads:
    says: With two layers, some head puts most of its attention on what followed the token before. With one, none does.
    value: {of: heads.induction, where: {layers: 2, step: 1000}, within: max}
    control: {of: heads.induction, where: {layers: 1, step: 1000}, within: max}
    expect: {above: 0.5}
  sharp_step:
    says: Accuracy goes from 30% to 80% within a hundred updates, after taking longer than that to reach 30%.
    value: {of: mastery.updates, where: {layers: 2}, minus: {of: onset.updates, where: {layers: 2}}}
    control: {of: onset.updates, where: {layers: 2}}
    expect: {below: 100}
  heads_form_at_that_step:
    says: The induction score rises by over a half between steps 150 and 400, and by less after that.
    value:
      of: heads.induction
      where: {layers: 2, step: 400}
      within: max
      minus: {of: heads.induction, where: {layers: 2, step: 150}, within: max}
    control:
      of: heads.induction
      where: {layers: 2, step: 1000}
      within: max
      minus: {of: heads.induction, where: {layers: 2, step: 400}, within: max}
    expect: {above: 0.5}
  silencing_them_removes_copying:
    says: Silencing the induction heads removes copying, and silencing a head outside their circuit does not.
    value: {of: without_inducing.test_accuracy, where: {layers: 2}}
    control: {of: without_idle.test_accuracy, where: {layers: 2}}
    expect: {below: 0.3}
    expect_control: {above: 0.8}
figures:
  accuracy: {type: curves, of: training.test_accuracy, x: evaluation_step, color: layers}
  heads:
    type: curves
    of: [heads.previous_token, heads.induction]
    where: {layers: 2}
    color: layer
    panels: result
    label: share of attention
