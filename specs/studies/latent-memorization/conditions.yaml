extends: _base.yaml
description: What does memory of a single exposure hang on? The recipe of `once`, with one thing changed at a time.
training: {steps: 556, checkpoints: [200, 556]}
analyses:
  classes: {type: memory_classes}
sweep:
  recipe:
    cases:
      as_once: {}
      short_memory: {training.optimizer.betas: [0.9, 0.95]}
      ordinary_tokens: {task: {pool: common, rare: 0, filler_every: null}}
      long_targets: {task: {target_length: 32, rare: 7168}}  # As many rare tokens are left over as in `once`.
scales:
  paper:
    task: {rare: 32768}
    sweep: {recipe: {cases: {long_targets: {task: {target_length: 256, rare: 57344}}}}}
claims:
  it_needs_adams_long_memory:
    says: With Adam's β₂ at 0.95 in place of 0.999, hardly any sequence seen once is reproduced.
    value: {of: classes.memorised_share, where: {recipe: short_memory, group: trained, step: 556}}
    control: &as_once {of: classes.memorised_share, where: {recipe: as_once, group: trained, step: 556}}
    expect: {below: 0.05}
  it_needs_rare_tokens:
    says: Nor is any, if its tokens occur elsewhere in training.
    value: {of: classes.memorised_share, where: {recipe: ordinary_tokens, group: trained, step: 556}}
    control: *as_once
    expect: {below: 0.05}
  it_needs_short_targets:
    says: Nor is any, if its target is four times as long.
    value: {of: classes.memorised_share, where: {recipe: long_targets, group: trained, step: 556}}
    control: *as_once
    expect: {below: 0.05}
figures:
  recalled: {type: distribution, of: classes.memorised_share, where: {group: trained, step: 556}, x: recipe}
