extends: _base.yaml
description: Do edits shatter a small Mamba that is trained here, on the rings? Needs the extra `hf`.
task: {entities: 64}
model: {type: mamba}
training: {steps: 2500, checkpoints: []}
analyses:
  edits:
    type: ring_edits
    editor: {type: rome, ridge: 0.001, search: {evaluations: 41, kl_weight: 0, norm_penalty: 0, clamp: null}}
    edits: 35
  trends: {type: edit_trends}
scales:
  quick:
    analyses: {edits: {edits: 10}}
    claims: {harm_grows_with_distance: null, shattering_grows_with_distance: null}  # One model cannot decide these.
  paper:
    model: {width: 64, state: 16}
    training: {checkpoints: []}
claims:
  harm_grows_with_distance:
    says: In a Mamba trained on the rings, harm grows with the distance of the edit.
    value: {of: trends.harm_slope}
    control: {of: trends.harm_slope_shuffled}
    expect: {at_least: 0.5}
    known_gap: The slope differs widely between models, and in some there is none.
  shattering_grows_with_distance:
    says: So does shattering.
    value: {of: trends.shattering_slope}
    control: {of: trends.shattering_slope_shuffled}
    expect: {at_least: 0.002}
  shattering_predicts_harm:
    says: Across single edits, shattering explains most of the harm.
    value: {of: trends.r_squared}
    control: {of: trends.r_squared_shuffled}
    expect: {above: 0.5}
figures:
  harm_against_shattering: {type: scatter, of: edits.harm, against: edits.shattering, color: distance}
