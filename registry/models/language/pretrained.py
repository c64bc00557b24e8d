"""Language models from the Hugging Face hub or a local folder."""

import re
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self

import torch

from ....errors import suggest
from ...component import REQUIRED, Invalid, param, register, schema
from ...tasks.language import Lexicon, Text, Tokens
from .causal import LanguageModel
from .huggingface import LAYOUTS, HuggingFaceNetwork, block_sites, import_transformers


@schema
class Snapshot:
    """One saved state of a model's own training."""

    step: int = param(REQUIRED, "The training step, which labels results.", at_least=0)
    name: str | Path | None = param(None, "Its hub name or folder, if not the model's.")
    revision: str | None = param(None, "Its branch, tag or commit on the hub.")


@register("pretrained")
class Pretrained(LanguageModel):
    """A GPT-2, GPT-NeoX, Llama or Mamba model with its tokenizer. Needs the extra `hf`.

    No code from the model's repository is run. Results are keyed by the hub commit or the folder's content.
    The sites are `block0.mlp_hidden`, `block0.mlp_output`, `block0` and so on.
    """

    accepts = (Tokens, Text)
    is_pretrained = True

    name: str | Path = param(REQUIRED, "A name on the Hugging Face hub, or a folder.")
    revision: str | None = param(None, "A branch, tag or commit on the hub. If unset, the main branch.")
    history: tuple[Snapshot, ...] = param((), "Earlier states, which analyses see as checkpoints.")
    dtype: Literal["float32", "bfloat16", "float16"] = param("float32", "Of the weights in memory.")
    dropout: bool = param(False, "Whether the model's own dropout acts while it is trained.")
    rows_at_once: int = param(32, "Sequences in one pass of an analysis, to bound memory.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if len(set(self.own_steps())) < len(self.history):
            raise Invalid(f"the history has a step twice: {list(self.own_steps())}", "history")

    def own_steps(self) -> tuple[int, ...]:
        return tuple(sorted(snapshot.step for snapshot in self.history))

    def at_step(self, step: int) -> Self:
        snapshot = next(each for each in self.history if each.step == step)
        return self.changed(name=snapshot.name or self.name, revision=snapshot.revision, history=())

    def pinned(self) -> Self:
        history = tuple(
            Snapshot(step=each.step, name=each.name, revision=self.at_step(each.step)._commit())
            for each in self.history
        )
        return self.changed(revision=self._commit(), history=history)

    def _commit(self) -> str | None:
        if Path(self.name).is_dir():
            return self.revision
        # The hub's cache keeps each file in a folder named after its commit.
        return _config_file(str(self.name), self.revision).parent.name

    def _config(self) -> Any:
        config = _config(_config_file(str(self.name), self.revision))
        if config.model_type not in LAYOUTS:
            advice = suggest(config.model_type, LAYOUTS)
            raise Invalid(f"'{self.name}' has the architecture '{config.model_type}'. {advice}", "name")
        return config

    def _context(self) -> int | None:
        return getattr(self._config(), "max_position_embeddings", None)

    def check(self, task: Any) -> None:
        super().check(task)
        interface, config, context = task.interface(), self._config(), self._context()
        for step in self.own_steps():
            self.at_step(step)._config()
        if isinstance(interface, Text):
            task.check_lexicon(_lexicon(str(self.name), self.revision, context))
        elif interface.vocabulary > config.vocab_size or interface.context > (context or interface.context):
            raise Invalid(
                f"the task has {interface.vocabulary} tokens and needs a context of {interface.context}, "
                f"but '{self.name}' has {config.vocab_size} and {context or 'no limit'}",
                "name",
            )

    def sites(self) -> tuple[str, ...]:
        return block_sites(self._config().num_hidden_layers)

    def build(self, task: Any) -> HuggingFaceNetwork:
        config = self._config()
        rates = [name for name in config.to_dict() if re.search("(dropout|pdrop)$", name)]
        try:
            model = import_transformers().AutoModelForCausalLM.from_pretrained(
                self.name,
                revision=self.revision,
                dtype=getattr(torch, self.dtype),
                trust_remote_code=False,
                **({} if self.dropout else dict.fromkeys(rates, 0.0)),
            )
        except OSError as error:
            raise Invalid(f"'{self.name}' has no weights that can be loaded: {error}", "name") from error
        network = HuggingFaceNetwork(model, partial(_lexicon, str(self.name), self.revision, self._context()))
        network.rows_at_once = self.rows_at_once
        return network


def _config_file(name: str, revision: str | None) -> Path:
    transformers = import_transformers()
    if not Path(name).is_dir():
        return _hub_config_file(name, revision)
    if revision is not None:
        raise Invalid(f"the folder {name} has no revisions, so '{revision}' cannot be loaded", "revision")
    file = Path(name, transformers.CONFIG_NAME)
    if not file.exists():
        raise Invalid(f"the folder {name} holds no model: it has no {file.name}", "name")
    return file


@cache
def _hub_config_file(name: str, revision: str | None) -> Path:
    transformers = import_transformers()
    try:
        return Path(transformers.utils.cached_file(name, transformers.CONFIG_NAME, revision=revision))
    except (OSError, ValueError) as error:
        at = f" at the revision '{revision}'" if revision else ""
        reason = str(error).strip().splitlines()[0]
        raise Invalid(
            f"'{name}' is no folder, and the hub gave no such model{at}: {reason}", "name"
        ) from error


def _config(file: Path) -> Any:
    try:
        return import_transformers().AutoConfig.from_pretrained(file, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise Invalid(f"{file} describes no model that can be loaded: {error}", "name") from error


@cache
def _lexicon(name: str, revision: str | None, context: int | None) -> Lexicon:
    loader = import_transformers().AutoTokenizer
    try:
        return Lexicon(loader.from_pretrained(name, revision=revision, trust_remote_code=False), context)
    except (OSError, ValueError) as error:
        raise Invalid(f"'{name}' has no tokenizer that can be loaded: {error}", "name") from error
