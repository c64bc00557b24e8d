"""Environments of neurogym (Molano-Mazón et al., 2022) as tasks."""

import warnings
from functools import cached_property
from typing import Any
from unittest.mock import patch

import attrs
import numpy as np
from torch import Tensor

from ....errors import in_a_line, suggest
from ...component import REQUIRED, Invalid, param, register
from ...definitions import Borrowing, Definition
from ...streams import global_streams, stream
from ...variables import Variable, Variables
from ..base import Batch, Signals
from .trials import ENTRIES, UNSCORED, Supervised, Trial, collate

SURVEYED = 64  # Trials from which an environment's sizes and conditions are read.


def import_neurogym() -> Any:
    try:
        import neurogym
    except ImportError as error:
        raise Invalid(
            'this task needs neurogym. In the modelsys checkout: pip install ".[neurogym]"', "type"
        ) from error
    return neurogym


@attrs.frozen
class Survey:
    signals: Signals
    has_classes: bool
    conditions: tuple[str, ...]


@register("neurogym")
class Neurogym(Supervised, Borrowing):
    """An environment of neurogym that gives a target at every step. It needs the extra `neurogym`.

    Each trial starts from rest. The numbers and words that the environment reports of a trial are its
    conditions. The metrics are those of `dataset`. For classes there is also `response_accuracy`, on the
    steps whose target is not class 0, which means fixating.
    """

    env: str = param(REQUIRED, "An id such as GoNogo-v0, or the name of a `TrialEnv` class in a plug-in.")
    args: dict[str, Any] = param(attrs.Factory(dict), "The environment's arguments, such as dt and timing.")
    scored: tuple[str, ...] = param((), "The periods that the loss and the metrics count; all by default.")
    test_trials: int = param(1024, "Fresh trials in an evaluation.", at_least=1)

    def __attrs_post_init__(self) -> None:
        is_id = isinstance(self.env, str) and not self.env.isidentifier()
        self.borrow(None if is_id else self.env, "env")

    def interface(self) -> Signals:
        return self._survey.signals

    @property
    def has_classes(self) -> bool:
        return self._survey.has_classes

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        return self._survey.conditions

    @property
    def metrics(self) -> Variables:  # type: ignore[override]
        responses = {"response_accuracy": Variable("share of scored responses that are right")}
        return {**super().metrics, **(responses if self.has_classes else {})}

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return collate(self._trials(size, rng))

    def test_set(self, rng: np.random.Generator) -> list[Trial]:
        return self._trials(self.test_trials, rng)

    def scores(self, output: Tensor, target: Tensor, trial: np.ndarray) -> dict[str, Any]:
        scores = super().scores(output, target, trial)
        if self.has_classes:
            scores["response_accuracy"] = (output.argmax(1) == target)[target > 0].float().mean()
        return scores

    def _trials(self, size: int, rng: np.random.Generator) -> list[Trial]:
        return [
            trial._replace(conditions={name: trial.conditions[name] for name in self.trial_conditions})
            for trial in self._draw(size, rng)[1]
        ]

    def _make(self, args: dict[str, Any]) -> Any:
        neurogym = import_neurogym()
        if self.definition:
            return self.definition.call(**args)
        # Any other id could make gymnasium import a module, or run code that no plug-in accounts for.
        if self.env not in (known := neurogym.envs.registration.all_envs(collections=True)):
            raise Invalid(f"neurogym has no environment '{self.env}'. {suggest(self.env, known)}", "env")
        return Definition("neurogym.make", neurogym.make, None).call(self.env, **args)

    def _draw(self, size: int, rng: np.random.Generator) -> tuple[Any, list[Trial]]:
        """From a fresh environment, so that the trials depend on `rng` alone."""
        seed = int(rng.integers(2**32))
        with global_streams(seed), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="gymnasium")  # About neurogym's own use of it.
            # Whatever it draws while it is built belongs to the run, and is the same in every batch.
            with global_streams(self.seed, "structure"), patch("numpy.random.RandomState", _Seeded):
                environment = self._make(self.args)
            environment.seed(seed)
            _separate_generators(environment, seed)
            new_trial = environment.new_trial
            return environment, [self._read(new_trial(), environment.unwrapped) for _ in range(size)]

    def _read(self, conditions: dict[str, Any] | None, core: Any) -> Trial:
        if not (hasattr(core, "ob") and hasattr(core, "gt")):
            raise Invalid(f"{self.env} gives no targets, so it takes reinforcement learning", "env")
        targets = core.gt.astype(int if core.gt.ndim == 1 else np.float32)
        if self.scored:
            if unknown := [period for period in self.scored if period not in core.start_ind]:
                message = f"{self.env} has no period '{unknown[0]}'. {suggest(unknown[0], core.start_ind)}"
                raise Invalid(message, "scored")
            is_scored = np.zeros(len(targets), bool)
            for period in self.scored:
                is_scored[core.start_ind[period] : core.end_ind[period]] = True
            targets[~is_scored] = UNSCORED if targets.ndim == 1 else np.nan
        return Trial(core.ob.reshape(len(core.ob), -1).copy(), targets, conditions or {})

    @cached_property
    def _survey(self) -> Survey:
        try:
            (environment, trials), (_, again) = (self._draw(SURVEYED, stream(0, "survey")) for _ in range(2))
        except Invalid:
            raise
        except Exception as error:
            raise Invalid(f"{self.env} cannot make a trial: {in_a_line(error)}", "env") from error
        if not all(np.array_equal(a.inputs, b.inputs) for a, b in zip(trials, again, strict=True)):
            raise Invalid(
                f"{self.env} draws numbers that its seed does not fix, so runs would not repeat", "env"
            )
        self._check_timing()
        targets = np.concatenate([trial.targets for trial in trials])
        has_classes = targets.ndim == 1
        outputs = int(environment.action_space.n) if has_classes else targets.shape[1]
        scored = targets[targets != UNSCORED] if has_classes else targets[~np.isnan(targets)]
        if not scored.size:
            raise Invalid("no step is scored: those periods are shorter than dt", "scored")
        if has_classes and not 0 <= scored.min() <= scored.max() < outputs:
            raise Invalid(f"the targets of {self.env} are not its actions, so it cannot be supervised", "env")
        conditions = [
            name
            for name in trials[0].conditions
            if name not in ENTRIES and all(np.isscalar(trial.conditions.get(name)) for trial in trials)
        ]
        return Survey(Signals(trials[0].inputs.shape[1], outputs), has_classes, tuple(conditions))

    def _check_timing(self) -> None:
        """neurogym would ignore a period that it does not know."""
        if not isinstance(self.args.get("timing"), dict):
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                usual = self._make({key: each for key, each in self.args.items() if key != "timing"})
        except Invalid:  # It has no timing of its own to compare with.
            return
        if unknown := [name for name in self.args["timing"] if name not in usual.unwrapped.timing]:
            advice = suggest(unknown[0], usual.unwrapped.timing)
            raise Invalid(f"{self.env} has no period '{unknown[0]}'. {advice}", "args")


class _Seeded(np.random.RandomState):
    """An environment takes no seed until it is built, and some have drawn numbers by then."""

    def __init__(self, seed: Any = None) -> None:
        super().__init__(np.random.randint(2**31) if seed is None else seed)


def _separate_generators(environment: Any, seed: int) -> None:
    """neurogym's `seed` misses some generators, and gives the rest one stream, which ties delays to stimuli."""
    pending, seen, count = [environment], set(), 0
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, np.random.RandomState):
            each.seed([seed, count := count + 1])
        elif isinstance(each, np.random.Generator):
            each.bit_generator.state = type(each.bit_generator)([seed, count := count + 1]).state
        elif isinstance(each, dict | list | tuple):
            pending += each.values() if isinstance(each, dict) else each
        elif hasattr(each, "unwrapped") or type(each).__module__.startswith("neurogym"):
            pending += vars(each).values()
