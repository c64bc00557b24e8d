description: Does a network trained on the IBL task behave like a Bayesian?
extends: _base.yaml
analyses:
  behaviour: {type: ibl_behaviour, task: {concordance: 0.8}}  # Everyone is tested with blocks.
sweep:
  player:
    cases:
      rnn: {}
      rnn_without_blocks: {task.concordance: 0.5}
      exact_actor: {model: {type: bayesian_actor}, training: {type: none}}
      published_actor: {model: {type: bayesian_actor, variant: published}, training: {type: none}}
      blockless_actor: {model: {type: bayesian_actor, prior: flat}, training: {type: none}}

confirm:
  seeds: [8, 16]
  claims: [near_the_bayesian_observer, uses_the_block_prior]
claims:
  near_the_bayesian_observer:
    statement: 38
    says: The network's accuracy is within 0.02 of that of a Bayesian observer who sees what it saw.
    paper: accuracy 0.855
    value: {of: behaviour.shortfall, where: {player: rnn}}
    control: {of: behaviour.shortfall, where: {player: rnn_without_blocks}}
    expect: {below: 0.02}
  uses_the_block_prior:
    statement: 38
    says: With no stimulus to go on, the network backs the side of the block.
    paper: 0.72 correct on concordant trials and 0.27 on discordant ones
    value: {of: behaviour.prior_gap, where: {player: rnn}}
    control: {of: behaviour.prior_gap, where: {player: rnn_without_blocks}}
    expect: {above: 0.3}

figures:
  choices:
    type: curves
    of: behaviour.chose_right
    x: contrast
    color: block
    panels: player
    where: {player: [rnn, rnn_without_blocks, exact_actor, published_actor]}
  psychometric: {type: curves, of: behaviour.psychometric, x: contrast, color: player, panels: trial_type}
  chronometric: {type: curves, of: behaviour.chronometric, x: contrast, color: player, panels: trial_type}
  block_switch: {type: curves, of: behaviour.recovery, x: since_switch, color: player}
