extends: _ordinary.yaml
description: Are simple canaries reproduced more easily than complex ones?
task: {canaries: 16, repeats: [8], periods: [1, 2, 4, 12]}
claims:
  simple_sequences_are_easier:
    says: At equal exposure, the distance grows with z-complexity; for unseen sequences it does not.
    paper: from 36.4 to 61.3 of 64 as the share of distinct tokens grows (the authors' table)
    value: {of: factors.complexity_slope, where: {group: trained}}
    control: {of: factors.complexity_slope, where: {group: unseen}}
    expect: {at_least: 2}
figures:
  complexity: {type: curves, of: factors.by_period, x: motif, color: group}
