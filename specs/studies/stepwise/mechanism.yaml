extends: _navigation.yaml
description: How does a single attention head choose the next node?
# Only GOAL and g get position embeddings, so that nothing but its token tells one step from another.
model: {layers: 1, mlp_width: 0, tied: false, positions: 2}
training: {steps: 2000, optimizer: {lr: 1e-2}}
analyses:
  attention: {type: attention_maps}
  rule: {type: navigation_rule}
scales:
  quick: {claims: {two_tokens_suffice: null}}  # One seed cannot decide it.
claims:
  two_tokens_suffice:
    says: A rule that sees only the goal and the current node navigates; without the goal it does not.
    paper: Fig. 6, 99.8% correct (second-hand)
    value: {of: rule.correct_paths, where: {rule: reduced}}
    control: {of: rule.correct_paths, where: {rule: no_goal}}
    expect: {at_least: 0.8}
  values_suffice:
    says: The sum of the two tokens' values is enough, without the residual stream.
    paper: Fig. 6, 99.8% correct (second-hand)
    value: {of: rule.correct_paths, where: {rule: values_only}}
    control: {of: rule.correct_paths, where: {rule: no_goal}}
    expect: {at_least: 0.8}
    known_gap: The edges are stored in the direct path from embedding to readout, which this rule leaves out.
figures:
  rules: {type: distribution, of: rule.correct_paths, x: rule}
  goal_score: {type: curves, of: rule.goal_score, x: distance}
