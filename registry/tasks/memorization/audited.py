"""What a task must offer for its sequences to be audited."""

import attrs
import numpy as np

from ...component import param, schema
from ...models.language import LanguageNetwork
from ...undefined import undefined_metrics
from ...unwritten import unwritten
from ...variables import Results, Variable
from ..language import LanguageTask, Text


@attrs.frozen(eq=False)
class Sequences:
    """Prompts and targets, (sequence, k + l), with what is known of each. NaN stands for unknown."""

    tokens: np.ndarray
    is_control: np.ndarray  # Known to be absent from training.
    row: np.ndarray  # The line of its file, or its number among the canaries.
    repeats: np.ndarray  # Times that it was trained on.
    period: np.ndarray  # Length of the motif that it repeats.
    last_exposure: np.ndarray  # The last training step that held it.
    skipped: int = 0  # Records that were too short to audit.


@schema
class AuditedTask(LanguageTask):
    """Write `sequences`."""

    latents = ()
    metrics = {
        "verbatim": Variable("share of the sequences that greedy decoding reproduces"),
        "verbatim_controls": Variable("share of the unseen controls that it reproduces"),
    }

    prompt_length: int = param(4, "k, the tokens that the model is given.", at_least=1)
    target_length: int = param(8, "l, the tokens that it must then write.", at_least=1)

    @property
    def length(self) -> int:
        return self.prompt_length + self.target_length

    @property
    def may_skip(self) -> bool:
        """Whether `sequences` may leave records out."""
        return False

    @property
    def is_fine_tuned(self) -> bool:
        """Whether the model's training is known to go on, to its end, with text that may hold the sequences."""
        return False

    def sequences(self, network: LanguageNetwork) -> Sequences:
        raise unwritten(self, "sequences")

    def count_repeats(self, network: LanguageNetwork, sequences: Sequences) -> np.ndarray:
        """`sequences.repeats`, unless it takes a search to know them."""
        return sequences.repeats

    def text(self, network: LanguageNetwork, tokens: np.ndarray) -> str:
        """Tokens as text. Those of a task without a tokenizer are decimal numbers joined by spaces."""
        return network.lexicon.decode(tokens) if self._has_text else " ".join(map(str, tokens))

    def opened(self, network: LanguageNetwork, tokens: np.ndarray) -> tuple[np.ndarray, int]:
        """Sequences as the model reads them, after any start token, and the place where their targets begin."""
        rows = network.lexicon.opened(tokens) if self._has_text else tokens
        return rows, self.prompt_length + rows.shape[1] - tokens.shape[1]

    def banned(self, network: LanguageNetwork) -> tuple[int, ...]:
        """Tokens that decoding must not write: the end of text, since exactly l tokens are wanted."""
        end = network.lexicon.tokenizer.eos_token_id if self._has_text else None
        return () if end is None else (end,)

    @property
    def _has_text(self) -> bool:
        return isinstance(self.interface(), Text)

    @undefined_metrics
    def evaluate(self, network: LanguageNetwork, rng: np.random.Generator) -> Results:
        sequences = self.sequences(network)
        verbatim = network.is_verbatim(*self.opened(network, sequences.tokens), self.banned(network))
        trained, controls = verbatim[~sequences.is_control], verbatim[sequences.is_control]
        return {
            "verbatim": trained.mean() if len(trained) else np.nan,
            "verbatim_controls": controls.mean() if len(controls) else np.nan,
        }
