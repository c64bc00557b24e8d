"""Randomly initialised transformers models, saved in folders as a user's would be."""

import json

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = [
    "<end>",
    "north",
    "east",
    "south",
    "west",
    "up",
    "down",
    "the",
    "after",
    "is",
    "The",
    *(f"w{n}" for n in range(109)),
]
SIZES = {"vocab_size": len(WORDS), "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.3}
ATTENTION = {"num_attention_heads": 2, "max_position_embeddings": 32}
GROUPED = {**ATTENTION, "intermediate_size": 32, "num_key_value_heads": 1}
ARCHITECTURES = {
    "gpt2": ATTENTION,
    "llama": {**ATTENTION, "intermediate_size": 32},
    "gpt_neox": {**ATTENTION, "intermediate_size": 32},
    "mamba": {"state_size": 4},
    "qwen2": GROUPED,
    "mistral": GROUPED,
    "gemma": GROUPED | {"head_dim": 12},
    "gemma2": GROUPED | {"head_dim": 12, "final_logit_softcapping": 2.0, "sliding_window": 4},
    "opt": {**ATTENTION, "ffn_dim": 32, "word_embed_proj_dim": 8, "init_std": 0.3},
}
MIXTURE = {"mixtral": GROUPED | {"num_local_experts": 2, "num_experts_per_tok": 1}}


def save_tiny(folder, architecture="gpt2", seed=0, start_token=False):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        architecture, **SIZES, **(ARCHITECTURES | MIXTURE)[architecture], bos_token_id=0, eos_token_id=0
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token="<end>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    if start_token:
        words.post_processor = processors.TemplateProcessing("<end> $A", special_tokens=[("<end>", 0)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>").save_pretrained(folder)
    return folder


def numbered_words(first, count):
    return " ".join(f"w{n}" for n in range(first, first + count))


def fact(number, new="west", **changes):
    """A record of CounterFact's format in the tiny vocabulary."""
    subject = numbered_words(2 * number, 2)
    rewrite = {"prompt": "The {} is", "subject": subject}
    rewrite |= {"target_true": {"str": "north"}, "target_new": {"str": new}}
    return {
        "case_id": 100 + number,
        "requested_rewrite": rewrite,
        "paraphrase_prompts": [f"after the {subject} is"],
        "neighborhood_prompts": [f"The w{60 + number} is", f"The w{80 + number} w7 is"],
    } | changes


def write_lines(file, records):
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    return file
