extends: _classification.yaml
description: Does the stepwise gap come from having to stitch short training paths into long ones?
task: {train_share: 0.5, test_span: 6}
# Short paths never reach the later positions, so only the prompt gets position embeddings.
model: {positions: 3}
sweep:
  seed: {range: [4]}
  task.format: [direct, stepwise, walk]
  task.train_span: [3, 5, 9]
scales:
  quick: {claims: {stitching: null}}  # One seed cannot decide it.
claims:
  gap_grows_as_paths_shorten:  # No fair test of statement 13: start and goal alone answer most of these pairs.
    says: In the better format, the gap is wide when training pairs are at most 3 layers apart, and not when they may be 9.
    paper: Fig. 3c (second-hand)
    value:
      of: test.accuracy
      where: {format: [stepwise, walk], train_span: 3}
      mean_over: [seed]
      reduce: max
      minus: {of: test.accuracy, where: {format: direct, train_span: 3}}
    control:
      of: test.accuracy
      where: {format: [stepwise, walk], train_span: 9}
      mean_over: [seed]
      reduce: max
      minus: {of: test.accuracy, where: {format: direct, train_span: 9}}
    expect: {at_least: 0.1}
    known_gap: Short training paths hurt every format alike. At a span of 3 the steps mostly miss a distant goal, and at 5 a direct answer does nearly as well.
  stitching:
    says: A model trained on paths across at most 5 layers finds longer ones; at most 3 is too few.
    value: {of: test.correct_paths, where: {format: walk, train_span: 5}}
    control: {of: test.correct_paths, where: {format: walk, train_span: 3}}
    expect: {at_least: 0.8}
figures:
  gap: {type: curves, of: test.accuracy, x: train_span, color: format, label: accuracy on distant test pairs}
