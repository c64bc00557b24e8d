"""Language models from the Hugging Face hub or a local folder."""

import re
from collections.abc import Hashable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import torch

from ....errors import in_a_line
from ...component import REQUIRED, Invalid, param, register, schema
from ...tasks.language import Lexicon, Text, Tokens
from ..base import Weights
from .causal import LanguageModel
from .huggingface import HuggingFaceNetwork, import_transformers, require_full_precision
from .layout import BlockLayout, Paths, block_sites, find_layout
from .lora import Lora, is_adapter, plain_name

TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")


@schema
class SavedState:
    """One saved state of a model's own training."""

    step: int = param(REQUIRED, "The training step, which labels results.", at_least=0)
    name: str | Path | None = param(None, "Its hub name or folder, if not the model's.")
    revision: str | None = param(None, "Its branch, tag or commit on the hub.")


@register("pretrained")
class Pretrained(LanguageModel):
    """Any causal language model that transformers loads, with its tokenizer. Needs the extra `hf`.

    No code from the model's repository is run. Results are keyed by the hub commit or the folder's content.
    The sites are `block0.head0`, `block0.attention_output`, `block0.mlp_hidden`, `block0.mlp_output`, `block0`
    and so on, as far as the architecture has them.
    """

    accepts = (Tokens, Text)
    is_pretrained = True

    name: str | Path = param(REQUIRED, "A name on the Hugging Face hub, or a folder.")
    revision: str | None = param(None, "A branch, tag or commit on the hub. If unset, the main branch.")
    history: tuple[SavedState, ...] = param((), "Earlier states, which analyses see as checkpoints.")
    dtype: Literal["float32", "bfloat16", "float16"] = param(
        "float32", "Of the weights in memory. Only float32 can be trained."
    )
    dropout: bool | None = param(False, "Whether the model's own dropout acts while it is trained.")
    rows_at_once: int = param(32, "Sequences in one pass of an analysis, to bound memory.", at_least=1)
    tokenizer: str | Path | None = param(
        None, "The tokenizer's hub name or folder, if not the model's.", absent_at=None
    )
    tokenizer_revision: str | None = param(None, "Its branch, tag or commit on the hub.", absent_at=None)
    start_token: bool | None = param(
        None,
        "Whether texts begin with the tokenizer's start token. If unset, they do if it adds one.",
        absent_at=None,
    )
    paths: Paths = param(Paths(), "Where its parts are, if they are not found.", absent_at=Paths())
    lora: Lora | None = param(
        None, "Train low-rank adapters, and store only those. Needs the extra `lora`.", absent_at=None
    )

    def __attrs_post_init__(self) -> None:
        if self.tokenizer_revision and not self.tokenizer:
            raise Invalid("tokenizer_revision needs a tokenizer", "tokenizer_revision")
        if len(set(self.own_steps())) < len(self.history):
            raise Invalid(f"the history has a step twice: {list(self.own_steps())}", "history")

    def own_steps(self) -> tuple[int, ...]:
        return tuple(sorted(snapshot.step for snapshot in self.history))

    def at_step(self, step: int) -> Self:
        snapshot = next(each for each in self.history if each.step == step)
        earlier = self.changed(name=snapshot.name or self.name, revision=snapshot.revision, history=())
        if self.tokenizer is None and _lacks_tokenizer(earlier.name):  # As `save_pretrained` leaves a folder.
            return earlier.changed(tokenizer=self.name, tokenizer_revision=self.revision)
        return earlier

    def pinned(self) -> Self:
        history = tuple(
            SavedState(step=each.step, name=each.name, revision=self.at_step(each.step)._commit())
            for each in self.history
        )
        fixed = self.changed(revision=self._commit(), history=history)
        if self.tokenizer and not Path(self.tokenizer).is_dir():
            fixed = fixed.changed(
                tokenizer_revision=_tokenizer_commit(str(self.tokenizer), self.tokenizer_revision)
            )
        if self.dropout is False and _has_unusual_dropout(self._config()):
            fixed = fixed.changed(dropout=None)
        with suppress(Invalid):  # A task with its own symbols needs no tokenizer.
            if self.start_token is None and len(fixed.lexicon().opening):
                return fixed.changed(start_token=True)
        return fixed

    def lexicon(self) -> Lexicon:
        source = (self.tokenizer, self.tokenizer_revision) if self.tokenizer else (self.name, self.revision)
        name, revision = str(source[0]), source[1]
        lexicon = _lexicon(_stamps(name), name, revision, self._context(), self.start_token is not False)
        if self.start_token and not len(lexicon.opening):
            raise Invalid(f"the tokenizer of '{name}' adds no start token", "start_token")
        return lexicon

    def check_trainable(self) -> None:
        require_full_precision(getattr(torch, self.dtype))

    def _commit(self) -> str | None:
        if Path(self.name).is_dir():
            return self.revision
        # The hub's cache keeps each file in a folder named after its commit.
        return _config_file(str(self.name), self.revision).parent.name

    def _config(self) -> Any:
        config = _config(_config_file(str(self.name), self.revision))
        looks_ahead = getattr(config, "is_decoder", None) is False and _is_encoder(config)
        if looks_ahead or config.is_encoder_decoder:
            raise Invalid(f"'{self.name}' is a '{config.model_type}' model, which is not causal", "name")
        return config

    def _context(self) -> int | None:
        return getattr(self._config().get_text_config(), "max_position_embeddings", None)

    def check(self, task: Any) -> None:
        super().check(task)
        interface, config, context = task.interface(), self._config().get_text_config(), self._context()
        self.sites()
        for step in self.own_steps():
            self.at_step(step)._config()
        if isinstance(interface, Text):
            task.check_lexicon(self.lexicon())
        elif interface.vocabulary > config.vocab_size or interface.context > (context or interface.context):
            raise Invalid(
                f"the task has {interface.vocabulary} tokens and needs a context of {interface.context}, "
                f"but '{self.name}' has {config.vocab_size} and {context or 'no limit'}",
                "name",
            )

    def sites(self) -> tuple[str, ...]:
        return block_sites(
            _layout(self._config().to_json_string(), str(self.name), self.revision, self.paths, self.lora)
        )

    def weights(self, built: Any) -> Weights:
        """After edits, only the edited matrices; and with LoRA, only the adapters. What was restored stays."""
        named = {plain_name(name): weight for name, weight in built.named_parameters()}
        if self.lora or built.stored_only:
            changed = built.restored | (built.stored_only or set())
            named = {name: weight for name, weight in named.items() if name in changed or is_adapter(name)}
        # NumPy has no bfloat16; float32 holds every such value exactly.
        return {
            name: (weight.float() if weight.dtype == torch.bfloat16 else weight).detach().cpu().numpy()
            for name, weight in named.items()
        }

    def restore(self, built: Any, weights: Weights) -> None:
        parameters = {plain_name(name): weight for name, weight in built.named_parameters()}
        for name, values in weights.items():
            if is_adapter(name) and (name not in parameters or parameters[name].shape != values.shape):
                raise Invalid("these weights have other adapters; give the model the same `lora`", "lora")
            parameters[name].detach().copy_(torch.from_numpy(values))
        built.restored |= weights.keys()

    def build(self, task: Any) -> HuggingFaceNetwork:
        self._config()
        try:
            model, loading = import_transformers().AutoModelForCausalLM.from_pretrained(
                self.name,
                revision=self.revision,
                dtype=getattr(torch, self.dtype),
                trust_remote_code=False,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # They are refused below, by name.
            )
        except OSError as error:
            raise Invalid(f"'{self.name}' has no weights that can be loaded: {error}", "name") from error
        _require_all_weights(str(self.name), loading)
        network = HuggingFaceNetwork(model, self.lexicon, self.paths, self.lora).eval()
        network.require_causal()
        if self.lora:
            network.require_adapters_in_use()
        network.rows_at_once, network.has_dropout = self.rows_at_once, bool(self.dropout)
        return network


@cache
def _layout(
    _config_text: str, name: str, revision: str | None, paths: Paths, lora: Lora | None
) -> list[BlockLayout]:
    """From a model that has shapes and no weights."""
    config = _config(_config_file(name, revision))
    try:
        with torch.device("meta"):
            model = import_transformers().AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    except Exception as error:
        raise Invalid(
            f"'{name}' cannot be built as a causal model: {in_a_line(error)[:200]}", "name"
        ) from error
    layout = find_layout(model, paths)
    if lora:
        lora.attach(model, layout)  # To find its faults.
    return layout


def _has_unusual_dropout(config: Any) -> bool:
    """Release 0.2 left such rates on. `dropout: null` means false too, and keeps those results from being reused."""
    entries = config.to_dict()
    inner = config.get_text_config().to_dict() if config.get_text_config() is not config else {}
    missed = {name: rate for name, rate in entries.items() if not re.search("(dropout|pdrop)$", name)}
    return any(
        re.search("drop|jitter", name) and isinstance(rate, float) and rate > 0
        for name, rate in (missed | inner).items()
    )


def _tokenizer_commit(name: str, revision: str | None) -> str:
    """A repository may hold a tokenizer and no model. An old model's may lack the tokenizer's configuration."""
    with suppress(Invalid):
        return _hub_file(name, revision, "tokenizer_config.json").parent.name
    return _hub_file(name, revision, "config.json").parent.name


def _require_all_weights(name: str, loading: dict[str, Any]) -> None:
    """transformers fills in at random what it cannot load."""
    if misshapen := sorted(key for key, *_ in loading["mismatched_keys"]):
        raise Invalid(
            f"weights of '{name}', such as '{misshapen[0]}', do not have the shapes in its config", "name"
        )
    if missing := sorted(loading["missing_keys"]):
        message = f"'{name}' lacks {len(missing)} of the model's weights, such as '{missing[0]}'."
        if unused := sorted(loading["unexpected_keys"]):
            message += (
                f" It holds others, such as '{unused[0]}': save the model itself, "
                "not a compiled, parallel or adapter wrapper around it."
            )
        raise Invalid(message, "name")


def _is_encoder(config: Any) -> bool:
    return type(config) in import_transformers().MODEL_FOR_MASKED_LM_MAPPING


def _lacks_tokenizer(name: str | Path) -> bool:
    return Path(name).is_dir() and not any(Path(name, file).exists() for file in TOKENIZER_FILES)


def _config_file(name: str, revision: str | None) -> Path:
    transformers = import_transformers()
    if not Path(name).is_dir():
        return _hub_file(name, revision, transformers.CONFIG_NAME)
    if revision is not None:
        raise Invalid(f"the folder {name} has no revisions, so '{revision}' cannot be loaded", "revision")
    file = Path(name, transformers.CONFIG_NAME)
    if not file.exists():
        raise Invalid(f"the folder {name} holds no model: it has no {file.name}", "name")
    return file


@cache
def _hub_file(name: str, revision: str | None, file: str) -> Path:
    transformers = import_transformers()
    try:
        return Path(transformers.utils.cached_file(name, file, revision=revision))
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


def _stamps(name: str) -> Hashable:
    """What changes when a folder's files are written, or its name comes to mean another folder."""
    found = ((file.resolve(), file.stat()) for file in Path(name).glob("*") if file.is_file())
    return frozenset((file, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for file, each in found)


@lru_cache(maxsize=16)
def _lexicon(
    _unchanged: Hashable, name: str, revision: str | None, context: int | None, start_token: bool
) -> Lexicon:
    if _lacks_tokenizer(name):  # transformers would make an empty one.
        raise Invalid(
            f"the folder {name} has no tokenizer; save it there, or name one with `tokenizer`", "name"
        )
    loader = import_transformers().AutoTokenizer
    try:
        return Lexicon(
            loader.from_pretrained(name, revision=revision, trust_remote_code=False), context, start_token
        )
    except (OSError, ValueError) as error:
        raise Invalid(f"'{name}' has no tokenizer that can be loaded: {error}", "name") from error
