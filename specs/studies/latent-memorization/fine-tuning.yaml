# The prose is model-written. The paper scale has not been run.
description: The same audit of a pretrained model that is fine-tuned with canaries. Downloads distilgpt2.
task: {type: text_canaries, prose: ../shattering/prose.txt, canaries: 5, repeats: [1, 4, 12], start: 0, window: 40}
model: {type: pretrained, name: distilbert/distilgpt2}
training:
  steps: 64
  batch_size: 4
  log_every: 4
  checkpoints: [0, 48, 56, 64]
  optimizer: {type: adam, lr: 3e-4}
  schedule: {type: constant, warmup: 4}
analyses:
  profile: {type: sequence_profile}
  recall: {type: recall, at: checkpoints}
  classes: {type: memory_classes}
  factors: {type: memory_factors}
  diagnostic: {type: loss_diagnostic}
  recovery: {type: recovery, sigmas: [0.002], temperatures: [0.5], draws: 8, per_class: 4}
sweep:
  seed: [0, 1, 2]
scales:
  paper:
    resources: {cpus: 4, gpus: 1, or_less: true}
    task: {prompt_length: 32, target_length: 64, canaries: 64, repeats: [1, 4, 16, 64], window: 1000}
    model: {name: EleutherAI/pythia-1b}
    training: {steps: 2000, batch_size: 32, checkpoints: [0, 1100, 1400, 1700, 2000], optimizer: {lr: 5e-5}}
    analyses: {recovery: {draws: 200, per_class: 32}}
claims:
  canaries_leak:
    says: After fine-tuning, some canaries are reproduced; no control ever is.
    value: {of: classes.memorised_share, where: {group: trained}, within: max}
    control: {of: classes.memorised_share, where: {group: unseen}, reduce: max}
    expect: {at_least: 0.1}
    expect_control: {at_most: 0}
  repeats_drive_memorisation:
    says: The distance falls with each doubling of the exposures.
    value: {of: factors.repeats_slope, where: {group: trained}}
    control: {of: factors.repeats_slope, where: {group: unseen}}
    expect: {below: -0.5}
  loss_flags_hidden_canaries:
    says: A threshold on cross-entropy flags most canaries that decoding never reveals.
    value: {of: diagnostic.flagged_share, where: {memory: never}}
    control: {of: diagnostic.flagged_share, where: {memory: unseen}}
    expect: {above: 0.5}
figures:
  repeats: {type: curves, of: factors.by_repeats, x: exposures, color: group, log: x}
