"""What every causal language model promises, and the decoding that they share.

Sites have the shape (batch, time, units) and the same names in every architecture that has them:

    block<i>.head<j>           what one attention head gives, before the matrix that mixes the heads
    block<i>.attention_output  the output of that matrix
    block<i>.attended          the residual stream after attention
    block<i>.mlp_hidden        the input of the MLP's last matrix
    block<i>.mlp_output        the output of that matrix
    block<i>                   the residual stream after the block
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ...component import Invalid
from ...tasks.language.lexicon import Lexicon
from ...tasks.language.rows import lengths
from ...tasks.language.symbols import Tokens
from ...unwritten import unwritten
from ..base import NeuralModel, Weights
from ..network import Network


@attrs.define
class Cache:
    """What a network remembers of the `length` tokens that it has read, out of at most `capacity`."""

    capacity: int
    length: int = 0
    state: dict[Any, Any] = attrs.Factory(dict)


class Branches(NamedTuple):
    """Says that the tokens of one sequence are the nodes of a tree."""

    places: np.ndarray  # (node,): each one's position
    sees: np.ndarray  # (node, node): whether the second is the first or one of its ancestors


class _Reached(Exception):
    """Ends a pass early, and carries the activation that was wanted of it."""


class LanguageModel(NeuralModel):
    """A model that builds a `LanguageNetwork`."""

    accepts: ClassVar[tuple[type, ...]] = (Tokens,)

    def stream_sites(self) -> tuple[str, ...]:
        """The sites that lie on the residual stream, in order."""
        return tuple(
            site for site in self.sites() if not re.search(r"\.(mlp_|head\d|attention_output)", site)
        )

    def block_count(self) -> int:
        return sum(bool(re.fullmatch(r"block\d+", site)) for site in self.sites())

    def head_counts(self) -> dict[int, int]:
        """The number of attention heads in each block that has any."""
        found = (re.fullmatch(r"block(\d+)\.head(\d+)", site) for site in self.sites())
        return {int(match[1]): int(match[2]) + 1 for match in found if match}

    def lexicon(self) -> Lexicon:
        raise Invalid(f"the model '{self.type_name}' has no tokenizer, so it cannot be given text", "type")

    def weights(self, built: Network) -> Weights:
        """A tied matrix is stored once. It can be half of a small model."""
        distinct = dict(built.named_parameters())
        return {name: value for name, value in super().weights(built).items() if name in distinct}

    def restore(self, built: Network, weights: Weights) -> None:
        for name, weight in built.named_parameters():
            weight.detach().copy_(torch.from_numpy(weights[name]))


class LanguageNetwork(Network):
    """Write `features`, and set `final_norm` and `readout`."""

    final_norm: Callable[[Tensor], Tensor]
    readout: Callable[[Tensor], Tensor]
    rows_at_once = 512  # Sequences in one pass when nothing is trained, to bound memory.

    @cached_property
    def lexicon(self) -> Lexicon:
        raise Invalid("this model has no tokenizer, so it cannot be given text")

    def features(self, tokens: Tensor, cache: Cache | None = None) -> Tensor:
        """The readout's input (batch, time, width), for `tokens` that follow those in `cache`."""
        raise unwritten(self, "features")

    def features_at(self, tokens: Tensor, wanted: Tensor) -> Tensor:
        """`features` (places, width) where `wanted` (batch, time) is true. A network may skip work on the rest."""
        return self.features(tokens)[wanted]

    @property
    def largest_tree(self) -> int:
        """The most tokens that it can read under `branching`, or 0 if it takes no mask."""
        return 0

    def branching(self, branches: Branches) -> AbstractContextManager[None]:
        """A block in which `features` reads its one sequence as a tree."""
        raise unwritten(self, "branching")

    def mlp_matrix(self, layer: int) -> Tensor:
        """A writable view (out, in) of the matrix from `mlp_hidden` to `mlp_output`."""
        raise unwritten(self, "mlp_matrix")

    def embedding_weights(self) -> set[nn.Parameter]:
        """Those of tokens, of positions and of the readout."""
        parts = [each for each in self.modules() if isinstance(each, nn.Embedding) or each is self.readout]
        return {weight for each in parts for weight in each.parameters()}

    def fixed_weights(self) -> set[str]:
        """The parameters that no training changes, so that its resume file can do without them."""
        return set()

    def head_sites(self, block: str, heads: int, mixed: Tensor) -> Tensor:
        """Send each head's part of `mixed` (batch, time, heads × size) through its site."""
        names = [f"{block}.head{head}" for head in range(heads)] if self.is_any_watched else []
        if not any(map(self.is_watched, names)):
            return mixed
        return torch.cat(list(map(self.site, names, mixed.chunk(heads, -1))), -1)

    def activation(self, tokens: Tensor, site: str) -> Tensor:
        """(batch, time, units), from a pass that goes no further than `site`."""

        def stop(value: Tensor) -> Tensor:
            raise _Reached(value)

        try:
            with self.editing({site: stop}):
                return self.features(tokens)  # Never returned: an edit that does not act is an error.
        except _Reached as reached:
            return reached.args[0]

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits (batch, time, vocabulary) for each next token."""
        return self.readout(self.features(tokens))

    def unembed(self, residual: Tensor) -> Tensor:
        """The logits if the network were to stop at this point of the residual stream."""
        return self.readout(self.final_norm(residual))

    def pass_slices(self, count: int) -> list[slice]:
        """Which of `count` rows go in each pass. A recording or an edit sees one pass at a time."""
        return [slice(first, first + self.rows_at_once) for first in range(0, count, self.rows_at_once)]

    def passes(self, rows: np.ndarray) -> tuple[Tensor, ...]:
        """Token rows, cut into passes. Blanks become token 0, which earlier places never see."""
        return (
            torch.as_tensor(rows, dtype=torch.long, device=self.device).clamp(min=0).split(self.rows_at_once)
        )

    def next_logits(self, prompts: np.ndarray) -> Tensor:
        """The logits (batch, vocabulary) after each of `prompts`, which may be filled out with blanks."""
        ends = self.passes(lengths(prompts) - 1)
        last = [_at(self.features(part), end) for part, end in zip(self.passes(prompts), ends, strict=True)]
        return self.readout(torch.cat(last))

    @torch.no_grad()
    def read(self, prompts: np.ndarray, site: str, places: np.ndarray | None = None) -> tuple[Tensor, Tensor]:
        """`next_logits`, and the activation (batch, units) at `places`: by default each prompt's last."""
        places = lengths(prompts) - 1 if places is None else places
        logits, activations = [], []
        for rows, place in zip(self.pass_slices(len(prompts)), self.passes(places), strict=True):
            with self.recording(site) as recorded, self.one_pass():
                logits.append(self.next_logits(prompts[rows]))
            activations.append(_at(recorded[site], place))
        return torch.cat(logits), torch.cat(activations)

    @torch.no_grad()
    def surprisals(self, rows: np.ndarray, first: int = 1) -> np.ndarray:
        """-log p of each token from place `first` on, given those before it: (batch, time - first)."""
        found = []
        for part in self.passes(rows):
            logits = self.readout(self.features(part[:, :-1])[:, first - 1 :]).float()
            found.append(cross_entropy(logits.flatten(0, 1), part[:, first:].flatten(), reduction="none"))
        return torch.cat(found).view(len(rows), -1).cpu().numpy()

    @torch.no_grad()
    def is_verbatim(self, rows: np.ndarray, first: int, banned: tuple[int, ...] = ()) -> np.ndarray:
        """Whether greedy decoding from each row's `first` tokens would write the rest, without decoding.

        It would exactly if every true token is the top one given those before it. Most rows fail at the
        first, so that one is tested alone, and only the rows that pass are read to the end.
        """
        alive = np.ones(len(rows), bool)
        for end in (first + 1, rows.shape[1]):
            passed = []
            for part in self.passes(rows[alive, :end]) if alive.any() else ():
                logits = self.readout(self.features(part[:, :-1])[:, first - 1 :])
                logits[..., list(banned)] = -torch.inf
                passed += (logits.argmax(-1) == part[:, first:]).all(1).tolist()
            alive[alive.nonzero()] = passed
        return alive

    @torch.no_grad()
    def generate(
        self,
        prompts: np.ndarray,
        steps: int,
        *,
        temperature: float = 0.0,
        rng: np.random.Generator | None = None,
        stop: int | None = None,
        banned: tuple[int, ...] = (),
    ) -> np.ndarray:
        """The `steps` tokens that follow each of `prompts` (batch, time). Temperature 0 is greedy.

        A row that writes `stop` repeats it from there on. Tokens in `banned` are never written.
        """
        written = torch.full((len(prompts), steps), stop or 0, device=self.device)
        # Drawn beforehand, so that a row's tokens do not depend on how rows are grouped into passes.
        uniform = torch.from_numpy(np.random.default_rng(rng).random(written.shape)) if temperature else None
        for rows in self.pass_slices(len(prompts)):
            tokens = torch.as_tensor(prompts[rows], dtype=torch.long, device=self.device)
            cache = Cache(capacity=tokens.shape[1] + steps - 1)
            for step in range(steps):
                logits = self.readout(self.features(tokens, cache)[:, -1])
                cache.length += tokens.shape[1]
                if banned:
                    logits[:, banned] = -torch.inf
                chosen = (
                    logits.argmax(-1) if uniform is None else _draw(logits / temperature, uniform[rows, step])
                )
                if stop is not None and step:
                    chosen = chosen.masked_fill(tokens[:, 0] == stop, stop)
                written[rows, step], tokens = chosen, chosen[:, None]
                if stop is not None and (chosen == stop).all():
                    break
        return written.cpu().numpy()


def _at(activation: Tensor, places: Tensor) -> Tensor:
    return activation[torch.arange(len(places), device=places.device), places]


def _draw(logits: Tensor, uniform: Tensor) -> Tensor:
    """One sample a row from softmax(logits), by inverting the cumulative distribution."""
    cumulative = logits.float().softmax(-1).cumsum(-1)
    level = (1 - uniform[:, None]).to(cumulative) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, level)[:, 0]
