"""Randomly initialised transformers models, saved in folders as a user's would be."""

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
ARCHITECTURES = {
    "gpt2": ATTENTION,
    "llama": {**ATTENTION, "intermediate_size": 32},
    "gpt_neox": {**ATTENTION, "intermediate_size": 32},
    "mamba": {"state_size": 4},
}


def save_tiny(folder, architecture="gpt2", seed=0, start_token=False):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        architecture, **SIZES, **ARCHITECTURES[architecture], bos_token_id=0, eos_token_id=0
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
