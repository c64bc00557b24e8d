# The facts and the prose are model-written. The paper scale has not been run.
description: What does editing the order of the months cost a pretrained model? Downloads SmolLM2-135M.
# Fresh seeds bring no fresh edits, so the pilots kept to the task's default prompt and to distances 1, 2, 4 and 6.
task:
  type: word_cycle
  prompt: The day after Friday is Saturday. The month after {word} is
  facts: facts.txt
  prose: prose.txt
  prose_tokens: 16
model: {type: pretrained, name: HuggingFaceTB/SmolLM2-135M}
training: {type: none}
analyses:
  test: {type: performance}
  offsets:  # The search, which the seeds share.
    type: cycle_values
    editor: &editor
      type: rome
      layer: 6
      ridge: 0.01
      search: {lr: 0.3, evaluations: 30, stop_below: 0.3, kl_weight: 0, norm_penalty: 0, clamp: null}
    distances: &distances [1, 3, 5]
  edits: &edits
    type: cycle_edits
    editor: *editor
    values: offsets
    distances: *distances
    edits: 24  # Each month, moved either way.
    site: block11
    corpus_tokens: 2048
  sham: {<<: *edits, sham: true}
  # Scoring this much prose costs more than an edit, so it is done after a few.
  general: &general {<<: *edits, distances: [5], edits: 6, task: {prose_tokens: 2048}}
  general_sham: {<<: *general, sham: true}
  trends: {type: edit_trends, shattering: answer_shattering}
sweep:
  seed: [0, 1, 2]
scales:
  paper:
    resources: {cpus: 4, gpus: 1, or_less: true}
    analyses: {edits: &more {corpus_tokens: 100000}, sham: *more, general: &all {<<: *more, edits: 12}, general_sham: *all}
    sweep:
      architecture:
        cases:
          llama3:
            model: {name: meta-llama/Meta-Llama-3-8B-Instruct, dtype: bfloat16}
            analyses.edits.editor: &memit {type: memit, layers: [4, 5, 6, 7, 8], preservation: 15000}
            analyses.offsets.editor: *memit
            analyses.sham.editor: *memit
            analyses.general.editor: *memit
            analyses.general_sham.editor: *memit
          mamba:
            model: {name: state-spaces/mamba-2.8b-hf}
    confirm:
      claims:
        - edits_harm_other_months
        - shattering_grows_with_distance
        - answers_shatter_with_distance
        - prose_gets_less_likely
        - edits_harm_a_pretrained_mamba
        - edits_shatter_a_pretrained_mamba
    claims:
      edits_harm_other_months: &on_llama {value: &llama {where: {architecture: llama3}}, control: *llama}
      shattering_grows_with_distance: *on_llama
      answers_shatter_with_distance: *on_llama
      prose_gets_less_likely: *on_llama
      edits_harm_a_pretrained_mamba:
        statement: 11
        says: In a pretrained Mamba too, editing one month's successor lowers accuracy on the others.
        unit: word
        value: {of: edits.harm_by_word, where: &mamba {architecture: mamba}, skip_nan: true}
        control: {of: sham.harm_by_word, where: *mamba, skip_nan: true}
        expect: {at_least: 10}
      edits_shatter_a_pretrained_mamba:
        statement: 11
        says: And the farther the new answer, the more its months' geometry changes.
        unit: word
        value: {of: edits.shattering_by_word, where: *mamba, along: distance, skip_nan: true}
        control: {of: sham.shattering_by_word, where: *mamba, along: distance, skip_nan: true}
        expect: {at_least: 0.002}
confirm:  # The replicates are the twelve months. A seed draws little but the text behind the editor's statistics.
  seeds: 2
  claims: [edits_harm_other_months, shattering_grows_with_distance, answers_shatter_with_distance, prose_gets_less_likely]
claims:
  months_form_a_ring:
    says: A month's nearest points are the months beside it.
    value: {of: edits.neighbour_score_before}
    control: {of: edits.neighbour_score_control}
    expect: {at_least: 0.7}
  edits_harm_other_months:
    statement: 10
    says: Editing one month's successor lowers accuracy on the others. A misdirected update of the same size does not.
    paper: Fig. 7, Llama 3 8B with MEMIT (second-hand)
    unit: word
    value: {of: edits.harm_by_word, skip_nan: true}
    control: {of: sham.harm_by_word, skip_nan: true}
    expect: {at_least: 10}
  harm_grows_with_distance:
    says: The farther the new answer, the greater the harm to the other months.
    paper: Fig. 7 (second-hand)
    value: {of: trends.harm_slope}
    control: {of: trends.harm_slope_shuffled}
    expect: {at_least: 5}
  shattering_grows_with_distance:
    statement: 10
    says: The farther the new answer, the more the other months' geometry changes at their own token. Misdirected updates show no such trend.
    paper: Fig. 7 (second-hand)
    unit: word
    value: {of: edits.shattering_by_word, along: distance, skip_nan: true}
    control: {of: sham.shattering_by_word, along: distance, skip_nan: true}
    expect: {at_least: 0.002}
    known_gap: The other months move by a few percent at every distance, and the trend differs widely between months.
  answers_shatter_with_distance:
    statement: 10
    says: The same holds at the prompt's last token, where the answer is formed.
    paper: Fig. 7 (second-hand)
    unit: word
    value: {of: edits.answer_shattering_by_word, along: distance, skip_nan: true}
    control: {of: sham.answer_shattering_by_word, along: distance, skip_nan: true}
    expect: {at_least: 0.002}
    known_gap: The geometry there changes much at every distance, and most after the nearest edits.
  general_ability_falls:
    says: An edit at distance 5 costs a point or more of accuracy on unrelated facts.
    paper: Fig. 7, MMLU-Redux falls with distance (second-hand)
    value: {of: edits.facts_change, where: {distance: 5}, skip_nan: true}
    control: {of: sham.facts_change, where: {distance: 5}, skip_nan: true}
    expect: {at_most: -1}
    known_gap: Sixteen easy facts cannot show a small loss.
  prose_gets_less_likely:
    statement: 10
    says: An edit at distance 5 raises the cross-entropy of 2,048 tokens of unrelated prose by 0.01 nats or more.
    paper: Fig. 7, MMLU-Redux falls with distance (second-hand)
    unit: word
    value: {of: general.prose_change_by_word, skip_nan: true}
    control: {of: general_sham.prose_change_by_word, skip_nan: true}
    expect: {at_least: 0.01}
    known_gap: One edit leaves unrelated prose almost untouched, as a misdirected update does.
figures:
  rings: {type: shattered_rings}
  costs:
    type: curves
    of: [edits.harm, edits.answer_shattering, edits.facts_change]
    x: distance
    panels: result
