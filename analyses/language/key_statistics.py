"""What ordinary text sends into an MLP's last matrix, which editors must know in order to spare it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...registry.component import REQUIRED, Invalid, param, register, require_distinct
from ...registry.editors.editor import check_layers, key_moments
from ...registry.models.language.huggingface import HuggingFaceNetwork
from ...registry.models.language.pretrained import Pretrained
from ...registry.streams import stream
from ...registry.undefined import require_finite
from ...registry.variables import Results, Variable
from ..base import Analysis, Run

ROW = 32  # Tokens in a row of ordinary text.
TOKENS_PER_UNIT = 4
OPENINGS = "The In A It He She We This When After On I There As One"


def ordinary_text(
    network: HuggingFaceNetwork, file: Path | None, tokens: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows that hold about so many tokens: from a file, as far as it goes, or else sampled from the model."""
    lexicon = network.lexicon
    width = min(ROW, lexicon.context or ROW)
    count = -(-tokens // width)
    if file is not None:
        return lexicon.opened(
            rng.permutation(lexicon.rows(file, width - len(lexicon.opening), "prose"))[:count]
        )
    firsts = np.resize([lexicon.encode(word)[0] for word in OPENINGS.split()], (count, 1))
    starts, usual = lexicon.opened(firsts), network.rows_at_once
    # A pass holds one token of each row, and few rows would leave it waiting for memory.
    network.rows_at_once *= 8
    try:
        return np.hstack([starts, network.generate(starts, width - starts.shape[1], temperature=1, rng=rng)])
    finally:
        network.rows_at_once = usual


@register("key_statistics")
class KeyStatistics(Analysis):
    """C, the mean of k kᵀ over ordinary text, where k is the input of an MLP's last matrix.

    `fact_edits` adds this stage by itself. Write one to choose the text, or to serve several choices of layer.
    """

    needs_task = None
    needs_model = Pretrained
    is_of_model_alone = True
    outputs = {
        "block": Variable("block", "block"),
        "moment": Variable("second moment of the keys", "block row column"),
        "tokens": Variable("tokens behind it", "block"),
    }

    layers: tuple[int, ...] = param(REQUIRED, "The blocks, from 0.", at_least=0)
    prose: Path | None = param(None, "A text file. If unset, the model writes the text itself.")
    tokens: int | None = param(None, "Tokens to read. If unset, 4 for each unit of the MLP.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if self.layers is not None:
            require_distinct(self.layers, "layers")

    def check(self, task: Any, model: Pretrained) -> None:
        check_layers(model, self.layers, "layers")
        if self.prose is not None:
            model.lexicon().rows(self.prose, ROW, "prose")

    def measure(self, run: Run[None, HuggingFaceNetwork]) -> Results:
        require_finite(run.model)
        units = run.model.mlp_matrix(self.layers[0]).shape[1]
        corpus = ordinary_text(
            run.model, self.prose, self.tokens or TOKENS_PER_UNIT * units, stream(0, "keys")
        )
        if self.tokens is None and corpus.size < 2 * units:
            raise Invalid(
                f"{self.prose} has {corpus.size} tokens, too few to tell what the MLP's {units} units usually do. "
                f"Give {TOKENS_PER_UNIT * units} or more, or accept it by setting `tokens`",
                "prose",
            )
        moments = key_moments(run.model, self.layers, corpus)
        return {
            "block": list(moments),
            "moment": torch.stack([*moments.values()]).float(),
            "tokens": [corpus.size] * len(moments),
        }
