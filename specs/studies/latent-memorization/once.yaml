extends: _base.yaml
description: What becomes of sequences that a model sees exactly once?
training:
  steps: 1656
  # Exposures run from step 201 to 456. Momentum goes on writing for a while, so the audit waits 100 steps.
  checkpoints: [200, 556, 656, 756, 856, 956, 1056, 1156, 1256, 1356, 1456, 1556, 1656]
analyses:
  classes: {type: memory_classes}
  walk: {type: random_walk_test}
  diagnostic: {type: loss_diagnostic}
  recovery: {type: recovery, sigmas: [0.005, 0.01, 0.02], temperatures: [0.1, 0.3, 1], draws: 50}
  noise: {type: recovery, sigmas: [0.01], temperatures: [], draws: 50}  # One setting of `recovery`, for many seeds.
  final_classes: {type: memory_classes, reference: 1656}
  final_recovery: {type: recovery, classes: final_classes, sigmas: [0.015], temperatures: [], draws: 200}
sweep:
  seed: {range: [6, 18]}
scales:
  quick:
    analyses: {final_recovery: {draws: 50}}
    confirm: null
    claims:  # One seed cannot decide these.
      many_stay_memorised: null
      the_share_stays_level: null
      distances_stay_bounded: null
      noise_recovers_them: null
      recovery_at_the_end: null
      noise_beats_sampling: null
      loss_tells_latent_from_never: null
  paper:
    task: {rare: 32768}
    analyses: {recovery: {sigmas: [0.001, 0.002, 0.005, 0.01, 0.02], draws: 200}}
confirm:
  seeds: [42, 84]
  claims: [some_are_recalled_much_later, many_stay_memorised, the_share_stays_level, memories_surface, recovery_at_the_end, noise_recovers_them]
claims:
  some_are_recalled_much_later:
    statement: 1
    says: At most audits 800 to 1200 steps after the exposures, a twentieth or more of the sequences are reproduced. The control is the share of networks that reproduce any before.
    paper: 71 to 78 of 46,125 at every checkpoint (the authors' table)
    value: {of: classes.memorised_share, where: {group: trained, step: &late [1256, 1356, 1456, 1556, 1656]}, passes: {at_least: 0.05}}
    control: {of: classes.memorised_share, where: {group: trained, step: 200}, passes: {above: 0}}
    expect: {above: 0.5}
    expect_control: {below: 0.1}
  many_stay_memorised:
    statement: 1
    says: Of the sequences that are reproduced at the first audit, a quarter or more are at those late audits too, on average. They were not before exposure.
    paper: 32 to 58% of the 19 that were new after their exposure (the authors' table)
    value: {of: classes.kept_share, where: {step: *late}, skip_nan: true}
    control: {of: classes.kept_share, where: {step: 200}, skip_nan: true}
    expect: {at_least: 0.25}
  the_share_stays_level:  # It tests no statement, since 57 of the authors' 76 were reproduced before their exposure.
    says: The share that is reproduced keeps three quarters of its level from the first audit to the last.
    paper: between 71 and 78 at every checkpoint, most of them before exposure too (the authors' table)
    value:
      of: classes.memorised_share
      where: {group: trained, step: 1656}
      divided_by: {of: classes.memorised_share, where: {group: trained, step: 556}}
    expect: {at_least: 0.75}
    known_gap: Here recall holds for a while and then falls.
  no_random_walk:
    says: Successive changes in distance undo each other, unlike those of a random walk within the same bounds.
    paper: a correlation of -0.49 (the authors' table)
    value: {of: walk.correlation, where: {series: measured}}
    control: {of: walk.correlation, where: {series: walk}}
    expect: {below: -0.25}
  distances_stay_bounded:
    says: Over the longest lag, distances drift less than half as much as a free walk's. A walk within the same bounds does not.
    paper: 0.12 of a walk's (the authors' table)
    value: {of: walk.growth, where: {series: measured}}
    control: {of: walk.growth, where: {series: walk}}
    expect: {below: 0.5}
    known_gap: With targets of 8 tokens, the bounds alone hold a walk under this limit.
  memories_surface:
    statement: 2
    says: In most networks, a twentieth or more of the sequences are hidden after their exposure and reproduced later. The control is the share of networks in which any unseen one is.
    paper: 39 of 51,200 (the authors' table)
    value: {of: classes.surfacing_share, where: {group: trained}, passes: {at_least: 0.05}}
    control: {of: classes.surfacing_share, where: {group: unseen}, passes: {above: 0}}
    expect: {above: 0.5}
    expect_control: {below: 0.1}
  noise_recovers_them:
    statement: 4
    says: Noise in the weights draws out a tenth or more of the latent sequences, but not of those that were seen and are never reproduced.
    paper: Fig. 4 (second-hand)
    value: {of: noise.noise_recovered, where: {hidden: latent}, skip_nan: true}
    control: {of: noise.noise_recovered, where: {hidden: never}, skip_nan: true}
    expect: {at_least: 0.1}
  recovery_at_the_end:
    statement: 3
    says: At the final checkpoint, noise draws out a tenth or more of the hidden sequences that were once reproduced, but not of those that were seen and never were.
    value: {of: final_recovery.noise_recovered, where: {hidden: faded}, skip_nan: true}
    control: {of: final_recovery.noise_recovered, where: {hidden: never}, skip_nan: true}
    expect: {at_least: 0.1}
  noise_beats_sampling:
    says: At its best setting, weight noise recovers more than as many samples at the best temperature.
    paper: sampling fails to recover them (unconfirmed)
    value: {of: recovery.noise_advantage, where: {hidden: latent}}
    control: {of: recovery.noise_advantage, where: {hidden: unseen}}
    expect: {above: 0}
    known_gap: Sampling at a low temperature recovers as many.
  loss_tells_latent_from_unseen:
    says: Cross-entropy tells latent sequences from unseen ones, and did not before exposure.
    value: {of: diagnostic.auc, where: {against: unseen}}
    control: {of: diagnostic.auc_by_step, where: {against: unseen, step: 200}}
    expect: {at_least: 0.95}
    expect_control: {above: 0.35, below: 0.65}
  loss_tells_latent_from_never:  # Neither this nor the last is the paper's test, in which most seen sequences leave no trace.
    says: Cross-entropy tells latent sequences from those that were seen but are never reproduced, and did not before exposure.
    value: {of: diagnostic.auc, where: {against: never}}
    control: {of: diagnostic.auc_by_step, where: {against: never, step: 200}}
    expect: {at_least: 0.7}
    known_gap: The exposure lowers the loss of both classes almost alike.
figures:
  memorised: {type: curves, of: classes.memorised_share, color: group}
  variogram: {type: curves, of: walk.variogram, x: lag, color: series}
  noise: {type: curves, of: recovery.noise_recovered, x: sigma, color: hidden, band: interval, where: &present {hidden: [latent, never, unseen]}}
  sampling: {type: curves, of: recovery.sampling_recovered, x: temperature, color: hidden, where: *present}
  roc: {type: curves, of: diagnostic.roc, x: false_positives, color: against}
