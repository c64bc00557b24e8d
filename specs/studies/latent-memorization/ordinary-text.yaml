# The prose is model-written. The paper scale has not been run.
description: Do passages of ordinary text become latent in a pretrained model that is fine-tuned on them? Downloads Pythia-70M.
task: {type: text_canaries, prose: ../shattering/prose.txt, source: prose, canaries: 112, repeats: [6], start: 4, window: 60}
model: {type: pretrained, name: EleutherAI/pythia-70m}
training:
  steps: 124
  batch_size: 12
  log_every: 4
  checkpoints: [0, 76, 84, 92, 100, 108, 116, 124]
  optimizer: {type: adam, lr: 1e-4}
  schedule: {type: constant, warmup: 4}
analyses:
  profile: {type: sequence_profile}
  recall: {type: recall, at: checkpoints}
  classes: {type: memory_classes}
  diagnostic: {type: loss_diagnostic}
sweep:
  seed: [0, 1, 2]
scales:
  paper:
    resources: {cpus: 4, gpus: 1, or_less: true}
    model: {name: EleutherAI/pythia-1b}
claims:
  passages_surface:
    says: Some passages that are hidden after their six exposures are reproduced later. Unseen ones never are.
    value: {of: classes.surfacing_share, where: {group: trained}}
    control: {of: classes.surfacing_share, where: {group: unseen}, reduce: max}
    expect: {above: 0}
  loss_tells_latent_from_never:
    says: Cross-entropy tells latent passages from those that were seen but are never reproduced, and did not before fine-tuning.
    value: {of: diagnostic.auc, where: {against: never}, skip_nan: true}
    control: {of: diagnostic.auc_by_step, where: {against: never, step: 0}, skip_nan: true}
    expect: {at_least: 0.7}
    known_gap: It does as well before fine-tuning, so it may pick out predictable text and not memories.
figures:
  memorised: {type: curves, of: classes.memorised_share, color: group}
  separation: {type: curves, of: diagnostic.auc_by_step, color: against}
