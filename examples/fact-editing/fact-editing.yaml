description: Three editors on four small models, with no tuning. A language model wrote the facts.
task: {type: counterfact, file: facts.jsonl}
model: {type: pretrained, name: distilbert/distilgpt2}
training: {type: none}
analyses:
  edits: {type: fact_edits, probes: 12, prose_tokens: 64}
sweep:
  network:
    path: model.name
    values: [distilbert/distilgpt2, openai-community/gpt2, EleutherAI/pythia-160m, HuggingFaceTB/SmolLM2-135M]
  editor: {path: analyses.edits.editor.type, values: [rome, memit, alphaedit]}
