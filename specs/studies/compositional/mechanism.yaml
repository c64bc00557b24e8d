extends: _base.yaml
description: In a one-layer model, what does attention do, and what the MLP?
analyses:
  attention: {type: attention_maps}
  lens: {type: unembedding_probe}
  probes: {type: linear_decoding, sites: [embedding, block0.attended, block0], trials: 256}
sweep:
  seed: {range: [6]}
  block:
    cases:
      whole: {}
      no_mlp: {model.mlp_width: 0, analyses.probes.sites: [embedding, block0]}
scales:
  paper:
    model: {layers: 1, heads: 2}
confirm:
  seeds: [8, 16]
  claims: [attention_finds_the_function, mlp_executes, mlp_is_needed]
claims:
  attention_selects:  # In one layer nothing but attention could bring it there, so this tests no statement.
    says: After attention, and not before, the stream says which function to apply.
    value: {of: probes.score, where: {block: whole, latent: function, site: block0.attended}, reduce: min}
    control: {of: probes.score, where: {block: whole, latent: function, site: embedding}, reduce: max}
    expect: {at_least: 0.95}
  attention_finds_the_function:
    statement: 21
    says: A head rests on the current function's token, and none on the other four.
    value: {of: attention.strongest, where: {block: whole, role: current_function}}
    control: {of: attention.strongest, where: {block: whole, role: other_functions}}
    expect: {at_least: 0.5}
    expect_control: {at_most: 0.1}
  mlp_executes:
    statement: 21
    says: In most networks, 95% of the outputs can be read from the stream after the MLP. Before it they cannot, even by a fitted probe.
    paper: Fig. 7, probe accuracy jumps after MLPs (second-hand)
    value: {of: lens.accuracy, where: {block: whole, site: block0}, passes: &mastered {at_least: 0.95}}
    control: {of: probes.score, where: {block: whole, latent: next_token, site: block0.attended}, passes: *mastered}
    expect: {above: 0.5}
  mlp_is_needed:
    statement: 21
    says: Without an MLP, most networks get under half of the outputs right.
    value: {of: test.held_out_accuracy, where: {block: no_mlp}, passes: {below: 0.5}}
    control: {of: test.held_out_accuracy, where: {block: whole}, passes: {below: 0.5}}
    expect: {above: 0.5}
figures:
  probes: {type: curves, of: probes.score, where: {block: whole}, x: site, color: latent}
  attention: {type: gallery, of: attention.pattern, where: {block: whole, layer: 0}, vertical: query}
