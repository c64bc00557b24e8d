_search: &search {evaluations: 4}
_cycle_edits: &cycle_edits {type: cycle_edits, distances: [0, 2], edits: 2, corpus_tokens: 128}

rings:
  task: {type: knowledge_rings, entities: 12, reach: 2, context: 5, test_compositions: 12}
  model: {type: transformer, layers: 2, width: 16, init_std: 0.3}
  training: {type: gradient, steps: 20, batch_size: 16, log_every: 1, optimizer: {type: adam, lr: 0.01}}
  analyses:
    test: {type: performance}
    geometry: {type: ring_geometry}
    edits:
      type: ring_edits
      editor: {type: rome, ridge: 0.1, search: *search}
      distances: [1, 2]
      edits: 3
      contexts: 2
      corpus_tokens: 400
    trends: {type: edit_trends, shuffles: 4}
words:
  task: {type: word_cycle, words: [north, east, south, west, up, down], prompt: "after the {word}", facts: lines.txt, prose: lines.txt, prose_tokens: 16}
  model: {type: pretrained, name: llama}
  training: {type: none}
  analyses:
    test: {type: performance}
    rome: {<<: *cycle_edits, editor: {type: rome, ridge: 0.1, search: *search}}
    values: {type: cycle_values, editor: {type: rome, search: *search}, distances: [0, 2]}
    memit: {<<: *cycle_edits, editor: {type: memit, layers: [0, 1], ridge: 0.1, search: *search}}
    alphaedit: {<<: *cycle_edits, editor: {type: alphaedit, null_below: 0.3, damping: 1, search: *search}}
facts:
  task: {type: counterfact, file: facts.jsonl}
  model: {type: pretrained, name: llama}
  training: {type: none}
  analyses:
    rome: {type: fact_edits, editor: {type: rome, search: *search}, prefixes: [after the]}
    memit: {type: fact_edits, editor: {type: memit, search: *search}, prefixes: [after the], mode: together}
    alphaedit: {type: fact_edits, editor: {type: alphaedit, search: *search}, prefixes: [after the], mode: sequence}
    test: {type: performance, model: memit}
