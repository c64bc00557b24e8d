description: >-
  Three editors on four small models. Their defaults were chosen on facts.jsonl, and here they meet other facts.
  A language model wrote both files.
task: {type: counterfact, file: further-facts.jsonl}
model: {type: pretrained, name: distilbert/distilgpt2}
training: {type: none}
analyses:
  edits: {type: fact_edits, probes: 12, prose_tokens: 64}
sweep:
  network:
    path: model.name
    values: [distilbert/distilgpt2, openai-community/gpt2, EleutherAI/pythia-160m, HuggingFaceTB/SmolLM2-135M]
  editor: {path: analyses.edits.editor.type, values: [rome, memit, alphaedit]}
