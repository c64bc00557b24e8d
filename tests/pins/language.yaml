_transformer: &transformer {type: transformer, layers: 2, width: 16, init_std: 0.3}
_short: &short {type: gradient, steps: 6, batch_size: 8, log_every: 1, optimizer: {type: adam, lr: 0.01}}
_compositions: &compositions {type: compositions, symbols: 3, length: 2, slots: 2, functions: 2, in_order: 4, test_prompts: 20}
_paths: &paths {type: graph_paths, documents: 100, test_pairs: 20, train_share: 0.5}

compositions:
  task: *compositions
  model: *transformer
  training: {<<: *short, steps: 30}
  analyses:
    test: {type: performance}
    attention: {type: attention_maps, documents: 8}
    lens: {type: unembedding_probe, documents: 16}
    probes: {type: linear_decoding, trials: 32}
    grid: {type: displacement_grid, prompts: 8}
lstm: {task: *compositions, model: {type: lstm_lm, width: 16}, training: *short}
mamba: {task: *compositions, model: {type: mamba, layers: 1, width: 8}, training: *short}
paths:
  task: {<<: *paths, graph: {type: bernoulli_dag, nodes: 10, edge_probability: 0.4}}
  model: {<<: *transformer, layers: 1, heads: 1, mlp_width: 0}
  training: {<<: *short, steps: 40, batch_size: 16}
  analyses:
    test: {type: performance}
    rule: {type: navigation_rule, pairs: 10}
    diversity: {type: path_diversity, temperatures: [0, 1], pairs: 2, paths: 2, samples: 10}
    lengths: {type: path_lengths, pairs: 20}
layered_paths:
  task: {<<: *paths, graph: {type: hierarchical_dag, layers: 4, width: 3, edge_probability: 0.5}}
  model: *transformer
  training: *short
motifs:
  task: {type: motif_chains, motifs: 6, longest: 3, test_chains: 8, graph: {type: bernoulli_dag, nodes: 4, edge_probability: 0.7}}
  model: *transformer
  training: {<<: *short, steps: 40}
  analyses:
    steering: {type: steering}
    primacy: {type: primacy, cases: 12}
text:
  task: {type: text, file: lines.txt, length: 8, held_out: 0.5}
  model: {type: pretrained, name: gpt2}
  training: *short
  analyses:
    test: {type: performance}
    attention: {type: attention_maps}
    lens: {type: logit_lens}
    patching: {type: activation_patching, pairs: pairs.jsonl}
corpus:
  task: {type: token_corpus, file: tokens.npy, vocabulary: 20, length: 8, held_out: 0.2}
  model: *transformer
  training: *short
  analyses:
    test: {type: performance}
