extends: _classification.yaml
description: Does the stepwise gap come from scarce training pairs?
sweep:
  task.format: [direct, walk]
  task.train_share: [0.1, 0.8]
scales:
  quick: {claims: {gap_needs_scarce_data: null}}  # One seed cannot decide it.
claims:
  gap_needs_scarce_data:
    says: The gap is wide when a tenth of the pairs is trained on, and not when most are.
    value:
      of: test.accuracy
      where: {format: walk, train_share: 0.1}
      minus: {of: test.accuracy, where: {format: direct, train_share: 0.1}}
    control:
      of: test.accuracy
      where: {format: walk, train_share: 0.8}
      minus: {of: test.accuracy, where: {format: direct, train_share: 0.8}}
    expect: {at_least: 0.15}
figures:
  gap: {type: curves, of: test.accuracy, x: train_share, color: format, label: accuracy on test pairs}
