extends: _base.yaml
description: What does editing one fact do to the others, and to their geometry?
analyses:
  edits: &rome
    type: ring_edits
    editor: &editor
      type: rome
      search: &search {evaluations: 41, kl_weight: 0, norm_penalty: 0, clamp: null}
  trends: {type: edit_trends}
  # The final model has almost nothing to correct, so these edits are made shortly before the end.
  corrective: &corrective {<<: *rome, distances: [0], edits: 40, at: checkpoints}
  corrective_sham: {<<: *corrective, sham: true}
  # So large a ridge makes C the identity, and the update no longer spares ordinary keys.
  unguarded: {<<: *rome, editor: {<<: *editor, ridge: 1000}, distances: [1, 4], edits: 20}
  # The search for the new value goes on after the new answer has won, so these updates are larger.
  thorough: &thorough {<<: *rome, editor: {<<: *editor, search: {<<: *search, stop_below: 0}}, distances: [1, 4], edits: 20}
  thorough_sham: {<<: *thorough, distances: [4], sham: true}
  last_block: {<<: *rome, editor: {<<: *editor, layer: 1}, edits: 10}
  memit: {type: ring_edits, editor: {type: memit, preservation: 1, search: *search}, distances: [1, 4], edits: 35}
  alphaedit: {type: ring_edits, editor: {type: alphaedit, damping: 0.01, search: *search}, distances: [1, 4], edits: 35}
  memit_trends: {type: edit_trends, edits: memit}
  alphaedit_trends: {type: edit_trends, edits: alphaedit}
sweep:
  seed: {range: [3, 9]}
scales:
  quick:
    analyses: {memit: {edits: 10}, alphaedit: {edits: 10}}
    confirm: null
    claims:  # One model cannot decide these.
      corrective_edits_harm: null
      thorough_edits_break_the_ring: null
      edits_break_the_ring: null
      only_real_edits_break_the_ring: null
      unguarded_edits_break_the_ring: null
      all_rings_suffer_alike: null
      memit_too: null
      alphaedit_too: null
  paper:
    analyses: {edits: {corpus_tokens: 100000}}
confirm:
  seeds: [8, 16]
  claims:
    - other_rings_suffer
    - shattering_grows_with_distance
    - edits_break_the_ring
    - thorough_edits_break_the_ring
    - only_real_edits_break_the_ring
    - reasoning_suffers
    - shattering_predicts_harm
claims:
  corrective_edits_harm:
    says: Even writing a true fact lowers the recall of others. A misdirected update of the same size does not.
    paper: 22 points (second-hand)
    value: {of: corrective.harm, skip_nan: true}
    control: {of: corrective_sham.harm, skip_nan: true}
    expect: {above: 0}
    known_gap: The misdirected update does about as much harm, so the harm is that of any change of this size.
  harm_grows_with_distance:
    says: Harm grows with the distance between the true answer and the new one.
    paper: from 1.5 points at distance 1 to 78 at distance 4 (second-hand)
    value: {of: trends.harm_slope}
    control: {of: trends.harm_slope_shuffled}
    expect: {at_least: 0.5}
  shattering_grows_with_distance:
    statement: 8
    says: Shattering grows with the distance between the true answer and the new one.
    paper: R from 1.8 to 28, in unknown units (second-hand)
    value: {of: trends.shattering_slope}
    control: {of: trends.shattering_slope_shuffled}
    expect: {at_least: 0.002}
  thorough_edits_break_the_ring:
    statement: 8
    says: An edit at distance 4 whose search runs to the end costs the ring over a fifth of its score. An edit in the last block does not.
    paper: rings fall apart (second-hand)
    value: &broken {of: thorough.ring_score, where: {distance: 4}, divided_by: {of: thorough.ring_score_before}}
    control: {of: last_block.ring_score, where: {distance: 4}, divided_by: {of: last_block.ring_score_before}}
    expect: {below: 0.8}
  only_real_edits_break_the_ring:
    statement: 8
    says: Such a thorough edit breaks the ring, and a misdirected update of the same size does not.
    value: *broken
    control: {of: thorough_sham.ring_score, divided_by: {of: thorough_sham.ring_score_before}}
    expect: {below: 0.8}
    known_gap: Any change of this size in the first block breaks the ring.
  edits_break_the_ring:  # The limit is the one by which the unedited model is said to have rings.
    statement: 8
    says: If the search stops once the new answer has won, an edit at distance 4 still breaks the ring, and one at distance 1 does not.
    value: {of: edits.ring_score, where: {distance: 4}}
    control: {of: edits.ring_score, where: {distance: 1}}
    expect: {below: 0.8}
    known_gap: Near edits bend the ring almost as much as far ones, and both leave it near the limit.
  unguarded_edits_break_the_ring:
    says: An edit at distance 4 does break the ring if ROME ignores the statistics of ordinary keys.
    value: {of: unguarded.ring_score, where: {distance: 4}}
    control: {of: edits.ring_score, where: {distance: 4}}
    expect: {below: 0.8}
    known_gap: These edits bend the ring little more than guarded ones, and both leave it near the limit.
  other_rings_suffer:
    statement: 7
    says: An edit in the first block harms the two unedited rings; one in the last block spares them.
    value: {of: edits.change, where: &others {inference: direct, subgraph: [retain, test]}}
    control: {of: last_block.change, where: *others}
    expect: {below: -0.5}
  reasoning_suffers:
    statement: 9
    says: An edit in the first block harms the held-out facts and compositions of the unedited rings too.
    value: {of: edits.change, where: &inferred {inference: [logical, compositional], subgraph: [retain, test]}}
    control: {of: last_block.change, where: *inferred}
    expect: {below: -0.5}
  all_rings_suffer_alike:
    says: The unedited rings are shattered at least half as much as the edited one.
    paper: about equally (second-hand)
    value:
      of: edits.ring_shattering
      where: {subgraph: [retain, test]}
      divided_by: {of: edits.ring_shattering, where: {subgraph: edit}}
    control:
      of: last_block.ring_shattering
      where: {subgraph: [retain, test]}
      divided_by: {of: last_block.ring_shattering, where: {subgraph: edit}}
    expect: {at_least: 0.5}
    known_gap: In this small model, an edit at the relation's token falls mostly on that relation's ring.
  shattering_predicts_harm:
    statement: 9
    says: Across single edits, shattering explains most of the harm.
    paper: r² = 0.905 (second-hand)
    value: {of: trends.r_squared}
    control: {of: trends.r_squared_shuffled}
    expect: {at_least: 0.8}
  memit_too:
    says: MEMIT also harms more at distance 4 than at 1.
    value: {of: memit_trends.harm_slope}
    control: {of: memit_trends.harm_slope_shuffled}
    expect: {at_least: 0.5}
    known_gap: &few_edits The slope is there, but with 35 edits a distance, shuffling gives slopes above the limit too.
  alphaedit_too:
    says: So does AlphaEdit.
    value: {of: alphaedit_trends.harm_slope}
    control: {of: alphaedit_trends.harm_slope_shuffled}
    expect: {at_least: 0.5}
    known_gap: *few_edits
figures:
  harm_by_block:
    type: curves
    of: [edits.change, last_block.change]
    where: {inference: direct}
    x: distance
    panels: subgraph
    label: change in recall (points)
    band: interval
  rings: {type: shattered_rings}
  broken_rings: {type: shattered_rings, edits: thorough}
  unguarded_rings: {type: shattered_rings, edits: unguarded}
  harm: {type: curves, of: edits.change, x: distance, color: subgraph, panels: inference}
  harm_against_shattering: {type: scatter, of: edits.harm, against: edits.shattering, color: distance}
