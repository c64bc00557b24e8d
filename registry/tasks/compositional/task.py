"""The task of applying a named composition of functions to a string."""

from functools import cached_property, partial
from math import comb, factorial
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ...component import Invalid, param, register
from ...models.language import LanguageNetwork
from ...undefined import undefined_metrics
from ...variables import Results, Variable
from ..base import Batch
from ..language import LanguageTask, Tokens, document_batch
from ..language.rows import BLANK, distinct_rows
from .functions import Functions, permutations


@register("compositions")
class Compositions(LanguageTask):
    """Apply a list of functions to a string (Ramesh et al., 2024).

    Each slot owns the identity and some random bijections of the symbols. A composition is in order if
    every position holds a function of its own slot; a function anywhere else is displaced. The training
    set is the union of `base`, `in_order` and `out_of_order`. All other in-order compositions are held out.
    """

    split_fields = {"base": "equal", "in_order": "at_least", "identities": "equal"}
    latents = ("function", "input", "next_token")
    roles = ("current_function", "other_functions", "source_symbol")
    metrics = {
        "training_accuracy": Variable("share of output tokens right, training compositions"),
        "held_out_accuracy": Variable("share of output tokens right, held-out compositions"),
        "held_out_strict": Variable("share of outputs wholly right, held-out compositions"),
        "accuracy_by_functions": Variable(
            "share of output tokens right, all in-order compositions", "applied"
        ),
        "applied": Variable("functions other than the identity", "applied"),
        "coverage": Variable("share of the functions that occur in training"),
    }

    symbols: int = param(10, "Data symbols.", at_least=2)
    length: int = param(6, "Symbols in a string.", at_least=1)
    slots: int = param(5, "Functions in a composition.", at_least=1)
    functions: int = param(4, "Functions of each slot, besides the identity.", at_least=1)
    permute_first: bool = param(False, "Whether the first slot's functions permute positions instead.")
    shared: bool = param(False, "Whether all slots have the same bijections.")
    repeat_symbols: bool = param(True, "Whether a symbol may occur twice in an input.")
    format: Literal["step_by_step", "direct"] = param(
        "step_by_step", "Whether each step's string is written."
    )
    base: bool = param(False, "Train on every composition with at most one function besides identities.")
    in_order: int = param(50, "Random in-order compositions to train on.", at_least=0)
    identities: int | None = param(None, "Identities in each of those. If unset, any number.", at_least=0)
    out_of_order: int = param(0, "Compositions to train on with every function displaced.", at_least=0)
    loss_on: Literal["completion", "all"] = param("completion", "The tokens that the loss counts.")
    test_prompts: int = param(500, "Prompts behind each accuracy.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if not (self.base or self.in_order or self.out_of_order):
            raise Invalid("the training set is empty; set base, in_order or out_of_order", "in_order")
        if not self.repeat_symbols and self.length > self.symbols:
            raise Invalid(
                f"{self.symbols} symbols cannot fill {self.length} places without repeats", "length"
            )
        if (self.identities or 0) > self.slots:
            raise Invalid(f"{self.slots} slots cannot hold {self.identities} identities", "identities")
        shuffled = min(self.symbols, self.length) if self.permute_first else self.symbols
        available = {
            "functions": factorial(shuffled) - 1,
            "in_order": self._in_order_choices(),
            "out_of_order": ((self.slots - 1) * self.functions) ** self.slots,
        }
        for name, limit in available.items():
            if getattr(self, name) > limit:
                raise Invalid(
                    f"{name} asks for {getattr(self, name)}, but only {limit} exist to choose from", name
                )

    def _in_order_choices(self) -> int:
        counts = range(self.slots + 1) if self.identities is None else [self.slots - self.identities]
        return sum(comb(self.slots, n) * self.functions**n for n in counts if n > 1 or not self.base)

    @property
    def prompt_length(self) -> int:
        return self.slots + self.length + 3

    @cached_property
    def table(self) -> Functions:
        """Function i of slot s is row s·(functions + 1) + i, and i = 0 is the identity."""
        each = self.functions + 1
        draws = [self.structure_rng("bijections", 0 if self.shared else slot) for slot in range(self.slots)]
        symbol_maps = np.concatenate([permutations(self.symbols, self.functions, rng) for rng in draws])
        position_maps = np.tile(np.arange(self.length), (self.slots * each, 1))
        if self.permute_first:
            symbol_maps[:each] = np.arange(self.symbols)
            position_maps[:each] = permutations(self.length, self.functions, self.structure_rng("positions"))
        return Functions(symbol_maps, position_maps)

    @cached_property
    def training_set(self) -> np.ndarray:
        """Rows of `table`, shaped (composition, slot)."""
        chosen = np.empty((0, self.slots), int)
        if self.base:
            singles = np.kron(np.eye(self.slots, dtype=int), np.arange(1, self.functions + 1)[:, None])
            chosen = np.pad(singles, ((1, 0), (0, 0))) + np.arange(self.slots) * (self.functions + 1)
        in_order = partial(self.draw, rng=self.structure_rng("in order"), identities=self.identities)
        displaced = partial(
            self.draw, rng=self.structure_rng("displaced"), identities=0, displaced=self.slots
        )
        return distinct_rows(displaced, self.out_of_order, distinct_rows(in_order, self.in_order, chosen))

    def draw(
        self, size: int, rng: np.random.Generator, identities: int | None = None, displaced: int = 0
    ) -> np.ndarray:
        """Uniform compositions with so many identities, and so many of the other functions displaced."""
        shape = (size, self.slots)
        slot, index = np.arange(self.slots), rng.integers(identities is not None, self.functions + 1, shape)
        if identities is not None:
            rank = rng.random(shape).argsort(1)
            index[rank < identities] = 0
            if displaced:
                moved = rank >= self.slots - displaced
                slot = (slot + moved * rng.integers(1, self.slots, shape)) % self.slots
        return slot * (self.functions + 1) + index

    def is_trained_on(self, compositions: np.ndarray) -> np.ndarray:
        known = set(map(tuple, self.training_set.tolist()))
        return np.array([tuple(row) in known for row in compositions.tolist()], bool)

    def held_out(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Uniform in-order compositions outside the training set; no rows if there are none."""
        found = np.empty((0, self.slots), int)
        exist = (self.functions + 1) ** self.slots > len(self.training_set) - self.out_of_order
        while exist and len(found) < size:
            drawn = self.draw(size + len(self.training_set), rng)
            found = np.concatenate([found, drawn[~self.is_trained_on(drawn)]])
        return found[:size]

    def documents(self, compositions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each composition on a fresh input."""
        if self.repeat_symbols:
            inputs = rng.integers(self.symbols, size=(len(compositions), self.length))
        else:
            inputs = rng.random((len(compositions), self.symbols)).argsort(1)[:, : self.length]
        return self.table.documents(compositions, inputs, self.format == "direct")

    def interface(self) -> Tokens:
        strings = 2 if self.format == "direct" else self.slots + 1
        return Tokens(self.table.vocabulary, self.slots + strings * (self.length + 1))

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        documents = self.documents(rng.choice(self.training_set, size), rng)
        first_scored = self.prompt_length if self.loss_on == "completion" else 0
        return document_batch(documents, np.arange(documents.shape[1]) >= first_scored)

    def test_sample(self, size: int, rng: np.random.Generator) -> Batch:
        """Held-out documents. In the direct format, `function` is the last and `input` is from x⁰."""
        compositions = self.held_out(size, rng)
        if not len(compositions):
            compositions = rng.choice(self.training_set, size)
        documents = self.documents(compositions, rng)
        places, stride = np.arange(documents.shape[1]), self.length + 1
        written = np.flatnonzero((places >= self.prompt_length) & (documents[0] < self.symbols))
        string, offset = np.divmod(written - self.prompt_length, stride)
        slot = np.full_like(string, self.slots - 1) if self.format == "direct" else string
        function = compositions[:, slot]
        mover = compositions[:, :1] if self.format == "direct" else function
        source = written - stride - offset + self.table.position_maps[mover, offset]
        values = {
            "function": function,
            "input": np.take_along_axis(documents, source, 1),
            "function_place": slot + 1,
            "source_place": source,
        }
        latents = {name: np.full(documents.shape, BLANK) for name in values}
        for name, value in values.items():
            latents[name][:, written] = value
        return document_batch(documents, np.isin(places, written), **latents)

    def role_masks(self, batch: Batch) -> dict[str, Tensor]:
        keys = torch.arange(batch["mask"].shape[1], device=batch["mask"].device)
        current = keys == batch["function_place"][..., None]
        return {
            "current_function": current,
            "other_functions": (keys >= 1) & (keys <= self.slots) & ~current,
            "source_symbol": keys == batch["source_place"][..., None],
        }

    def solve(
        self, network: LanguageNetwork, compositions: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Decode greedily from each prompt. Which tokens of the final string are right: (batch, length)."""
        if not len(compositions):
            return np.full((1, self.length), np.nan)
        documents = self.documents(compositions, rng)
        written = network.generate(
            documents[:, : self.prompt_length], documents.shape[1] - self.prompt_length
        )
        return written[:, -self.length :] == documents[:, -self.length :]

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        size, applied = self.test_prompts, range(self.slots + 1)
        held_out = self.solve(network, self.held_out(size, rng), rng)
        by_count = [self.draw(-(-size // len(applied)), rng, self.slots - count) for count in applied]
        used = np.unique(self.training_set)
        return {
            "training_accuracy": self.solve(network, rng.choice(self.training_set, size), rng).mean(),
            "held_out_accuracy": held_out.mean(),
            "held_out_strict": held_out.min(1).mean(),
            "accuracy_by_functions": [self.solve(network, drawn, rng).mean() for drawn in by_count],
            "applied": applied,
            "coverage": np.count_nonzero(used % (self.functions + 1)) / (self.slots * self.functions),
        }
