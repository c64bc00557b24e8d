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
  final_classes: {type: memory_classes, reference: 1656}
  final_recovery: {type: recovery, classes: final_classes, sigmas: [0.01], temperatures: [0.3], draws: 50}
sweep:
  seed: {range: [6, 18]}  # Seeds 0 to 5 were the pilot for their number.
scales:
  quick:  # One seed cannot decide these.
    claims:
      once_seen_memories_persist: null
      distances_stay_bounded: null
      noise_recovers_them: null
      recovery_at_the_end: null
      noise_beats_sampling: null
      loss_tells_latent_from_never: null
  workstation:  # More seeds, for the two claims that twelve leave open. Seeds from 100 were the pilot.
    analyses:
      walk: null
      recovery: null
      final_recovery: {sigmas: [0.015], draws: 200}
      published_classes: {type: memory_classes, never: hidden}
      published_diagnostic: {type: loss_diagnostic, classes: published_classes}
    sweep: {seed: {range: [18, 42]}}
    claims:
      no_random_walk: null
      distances_stay_bounded: null
      noise_recovers_them: null
      noise_beats_sampling: null
      recovery_at_the_end: {value: {skip_nan: true}}
      loss_tells_latent_from_never:
        says: >-
          Cross-entropy tells latent sequences from those that were seen but are hidden at every checkpoint, which is the
          paper's rule, and did not before exposure.
        value: {of: published_diagnostic.auc, skip_nan: true}
        control: {of: published_diagnostic.auc_by_step, skip_nan: true}
      loss_tells_latent_from_near_misses_too:
        says: Cross-entropy tells them apart if those that come close to being reproduced count as never memorised too.
        value: {of: diagnostic.auc, where: {against: never}}
        control: {of: diagnostic.auc_by_step, where: {against: never, step: 200}}
        expect: {at_least: 0.7}
        known_gap: The exposure lowers the loss of both classes almost alike.
    figures: {variogram: null, noise: null, sampling: null}
  paper:
    task: {rare: 32768}
    analyses: {recovery: {sigmas: [0.001, 0.002, 0.005, 0.01, 0.02], draws: 200}}
claims:
  some_are_recalled_much_later:
    statement: 1
    says: Some sequences seen once are reproduced 800 to 1200 steps later; none were before exposure.
    paper: 71 to 78 of 46,125 at every checkpoint (the authors' table)
    value: {of: classes.memorised_share, where: {group: trained, step: [1256, 1356, 1456, 1556, 1656]}}
    control: {of: classes.memorised_share, where: {step: 200}, reduce: max}
    expect: {at_least: 0.05}
  once_seen_memories_persist:
    statement: 1
    says: The share that is reproduced holds up, keeping three quarters of its level from the first audit to the last.
    paper: between 71 and 78 at every checkpoint, so over nine tenths (the authors' table)
    value:
      of: classes.memorised_share
      where: {group: trained, step: 1656}
      divided_by: {of: classes.memorised_share, where: {group: trained, step: 556}}
    expect: {at_least: 0.75}
    known_gap: Here recall holds for a while and then falls. The paper's model is a thousand times larger, and its share stays level.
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
    says: Sequences hidden after their exposure are reproduced later, with no new exposure; unseen ones never are.
    paper: 39 of 51,200 (the authors' table)
    value: {of: classes.surfacing_share, where: {group: trained}}
    control: {of: classes.surfacing_share, where: {group: unseen}, reduce: max}
    expect: {at_least: 0.05}
    expect_control: {at_most: 0}
  noise_recovers_them:
    statement: 4
    says: Noise in the weights draws out latent sequences. The control is the mean of those never reproduced and those never seen.
    paper: Fig. 4 (second-hand)
    value: {of: recovery.noise_recovered, where: {hidden: latent, sigma: 0.01}}
    control: {of: recovery.noise_recovered, where: {hidden: [never, unseen], sigma: 0.01}, skip_nan: true}
    expect: {at_least: 0.1}
  recovery_at_the_end:
    statement: 3
    says: At the final checkpoint, noise draws out hidden sequences that were once reproduced. The control is the mean of those never reproduced and those never seen.
    value: {of: final_recovery.noise_recovered, where: {hidden: faded}}
    control: {of: final_recovery.noise_recovered, where: {hidden: [never, unseen]}, skip_nan: true}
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
  loss_tells_latent_from_never:
    statement: 5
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
