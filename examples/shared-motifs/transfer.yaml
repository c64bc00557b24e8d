description: >-
  A new task that needs memory is learnt sooner by a network that has a memory motif already (Driscoll et al., 2024).
  Only the input weights learn, so the new task must use the dynamics that are there.
task: {type: mod_cog, tasks: [dlyanti], varied_delays: true}
model: {from: {spec: pretraining.yaml}}
training:
  steps: 200
  batch_size: 64
  optimizer: {type: adam, lr: 3e-3}
  freeze: [recurrent, readout]
  evaluate_every: 10
analyses:
  speed: {type: learning_speed, score: strict, threshold: 0.8}
sweep:
  seed: [0, 1, 2, 3, 4, 5]
  earlier: {path: model.from.select.earlier, values: [with_memory, without_memory]}
claims:
  shared_motif_is_learnt_sooner:
    says: Over its first 200 updates, a network that already had a memory task gets over a fifth of the new trials right.
    value: {of: speed.area, where: {earlier: with_memory}}
    control: {of: speed.area, where: {earlier: without_memory}}
    expect: {above: 0.2}
figures:
  learning: {type: curves, of: training.mean_strict, x: evaluation_step, color: earlier}
