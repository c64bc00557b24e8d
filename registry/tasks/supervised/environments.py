"""Environments of neurogym (Molano-Mazón et al., 2022) as tasks."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from unittest.mock import patch

import attrs
import numpy as np
from torch import Tensor

from ....errors import in_a_line, suggest
from ...component import REQUIRED, Invalid, param, register
from ...definitions import Definition, UsesPlugin
from ...streams import global_streams, stream
from ...variables import Variable, Variables
from ..base import Batch, Signals
from .sessions import Session, first_memory
from .trials import ENTRIES, UNSCORED, Supervised, Trial, collate

SURVEYED = 64  # Trials from which an environment's sizes and conditions are read.
DECISION = "decision"
_MEMORIES: dict[tuple[str, str], int | None] = {}


def import_neurogym() -> Any:
    try:
        import neurogym
    except ImportError as error:
        raise Invalid(
            'this task needs neurogym. In the modelsys checkout: pip install ".[neurogym]"', "type"
        ) from error
    return neurogym


@attrs.frozen
class EnvironmentSurvey:
    signals: Signals
    has_classes: bool
    conditions: tuple[str, ...]
    periods: tuple[str, ...]
    session: int  # The trials among which a batch is chosen, if earlier trials change later ones; or else 0.
    was_misread: bool  # By version 1 of the task.


@register("neurogym")
class Neurogym(Supervised, UsesPlugin):
    """An environment of neurogym that gives a target at every step. It needs the extra `neurogym`.

    Each trial starts from rest. The numbers and words that the environment reports of a trial are its
    conditions, and its periods keep their names. The metrics are those of `dataset`. For classes there is also
    `response_accuracy`, on the steps whose target is not class 0, and on the decision of trials that ask for no
    response. Each trial is drawn at a random place in the environment's blocks and schedules.
    """

    env: str = param(REQUIRED, "An id such as GoNogo-v0, or the name of a `TrialEnv` class in a plug-in.")
    args: dict[str, Any] = param(attrs.Factory(dict), "The environment's arguments, such as dt and timing.")
    scored: tuple[str, ...] = param((), "The periods that the loss and the metrics count; all by default.")
    test_trials: int = param(1024, "Fresh trials in an evaluation.", at_least=1)

    def __attrs_post_init__(self) -> None:
        is_id = isinstance(self.env, str) and not self.env.isidentifier()
        self.look_up(None if is_id else self.env, "env")

    @property
    def version(self) -> int:  # type: ignore[override]
        """Version 1 began every batch at the first block, and left withheld responses out of their accuracy."""
        return 2 if self._survey.was_misread else 1

    def interface(self) -> Signals:
        return self._survey.signals

    @property
    def has_classes(self) -> bool:
        return self._survey.has_classes

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        return self._survey.conditions

    @property
    def periods(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._survey.periods

    @property
    def metrics(self) -> Variables:  # type: ignore[override]
        responses = {"response_accuracy": Variable("share of scored responses that are right")}
        return {**super().metrics, **(responses if self.has_classes else {})}

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        return collate(self._trials(size, rng))

    def test_set(self, rng: np.random.Generator) -> list[Trial]:
        return self._trials(self.test_trials, rng)

    def scores(self, output: Tensor, target: Tensor, trials: Sequence[Trial]) -> dict[str, Any]:
        scores = super().scores(output, target, trials)
        if self.has_classes:
            counted = [_responses(trial) for trial in trials]
            scores["response_accuracy"] = np.nan
            if all(each is not None for each in counted):
                is_right = (output.argmax(1) == target)[np.hstack(counted)]  # type: ignore[arg-type]
                scores["response_accuracy"] = is_right.float().mean()
        return scores

    def _trials(self, size: int, rng: np.random.Generator) -> list[Trial]:
        """From a fresh environment, so that the trials depend on `rng` alone."""
        seed, length, trials = int(rng.integers(2**32)), max(size, self._survey.session), []
        with _seeded(seed):
            session = self._begin(seed)
            for is_chosen in np.arange(length) < size if length == size else rng.permutation(length) < size:
                if is_chosen:
                    trials.append(self._scored(self._next(session)))
                else:
                    session.advance()
        return [
            trial._replace(conditions={name: trial.conditions[name] for name in self.trial_conditions})
            for trial in trials
        ]

    def _make(self, args: dict[str, Any]) -> Any:
        neurogym = import_neurogym()
        if self.definition:
            return self.definition.call(**args)
        # Any other id could make gymnasium import a module, or run code that no plug-in accounts for.
        if self.env not in (known := neurogym.envs.registration.all_envs(collections=True)):
            raise Invalid(f"neurogym has no environment '{self.env}'. {suggest(self.env, known)}", "env")
        return Definition("neurogym.make", neurogym.make, None).call(self.env, **args)

    def _begin(self, seed: int) -> Session:
        # Whatever it draws while it is built belongs to the run, and is the same in every batch.
        with global_streams(self.seed, "structure"), patch("numpy.random.RandomState", _Seeded):
            environment = self._make(self.args)
        return Session(environment, seed)

    def _next(self, session: Session) -> Trial:
        if (trial := session.trial()) is None:
            raise Invalid(f"{self.env} gives no targets, so it takes reinforcement learning", "env")
        return trial

    def _scored(self, trial: Trial) -> Trial:
        if not self.scored:
            return trial
        targets = np.full_like(trial.targets, UNSCORED if trial.targets.ndim == 1 else np.nan)
        for steps in (trial.periods[name] for name in self.scored if name in trial.periods):
            targets[steps] = trial.targets[steps]
        return trial._replace(targets=targets)

    def _memory(self) -> int | None:
        """Trying takes thousands of trials, so neurogym's own environments are tried once in a process."""
        key = (self.env, repr(self.args))
        if self.definition or key not in _MEMORIES:
            with _seeded(0):
                _MEMORIES[key] = first_memory(lambda: self.changed(seed=0)._begin(0))
        return _MEMORIES[key]

    def _surveyed(self) -> tuple[Session, list[Trial]]:
        with _seeded(seed := int(stream(0, "survey").integers(2**32))):
            session = self._begin(seed)
            return session, [self._next(session) for _ in range(SURVEYED)]

    @cached_property
    def _survey(self) -> EnvironmentSurvey:
        try:
            (session, trials), (_, again) = self._surveyed(), self._surveyed()
            if not all(np.array_equal(a.inputs, b.inputs) for a, b in zip(trials, again, strict=True)):
                raise Invalid(
                    f"{self.env} draws numbers that its seed does not fix, so runs would not repeat", "env"
                )
            if (memory := self._memory()) is not None:
                with _seeded(0):  # Later blocks may have other periods, targets and conditions.
                    trials += [self._next(session) for _ in range(2 * memory)]
        except Invalid:
            raise
        except Exception as error:
            raise Invalid(f"{self.env} cannot make a trial: {in_a_line(error)}", "env") from error
        self._check_timing()
        self._check_periods(session.environment.unwrapped, trials)
        targets = np.concatenate([self._scored(trial).targets for trial in trials])
        has_classes = targets.ndim == 1
        outputs = int(session.environment.action_space.n) if has_classes else targets.shape[1]
        scored = targets[targets != UNSCORED] if has_classes else targets[~np.isnan(targets).any(1)]
        if not scored.size:
            raise Invalid("no step is scored: those periods are shorter than dt", "scored")
        if has_classes and not 0 <= scored.min() <= scored.max() < outputs:
            raise Invalid(f"the targets of {self.env} are not its actions, so it cannot be supervised", "env")
        if (scored == scored[0]).all():
            raise Invalid(
                f"every scored step of {len(trials)} trials has the target {scored[0]}, so a network that has "
                "learnt nothing would be perfect. Check `dt`, `timing` and `scored`",
                "scored" if self.scored else "args",
            )
        conditions = [
            name
            for name in trials[0].conditions
            if name not in ENTRIES and all(np.isscalar(trial.conditions.get(name)) for trial in trials)
        ]
        withholds = has_classes and not all(trial.targets.any() for trial in trials)
        lacks_period = any(name not in trial.periods for name in self.scored for trial in trials)
        return EnvironmentSurvey(
            Signals(trials[0].inputs.shape[1], outputs),
            has_classes,
            tuple(conditions),
            tuple(
                {name: None for x in trials for name, steps in x.periods.items() if steps.stop > steps.start}
            ),
            session=0 if memory is None else max(256, 16 * memory),
            was_misread=bool(session.schedules) or memory is not None or withholds or lacks_period,
        )

    def _check_periods(self, core: Any, trials: list[Trial]) -> None:
        """neurogym rounds each period down to whole steps."""
        lengths: dict[str, list[int]] = {}
        for trial in trials:
            for name, steps in trial.periods.items():
                lengths.setdefault(name, []).append(steps.stop - steps.start)
        if unknown := [period for period in self.scored if period not in lengths]:
            raise Invalid(
                f"{self.env} has no period '{unknown[0]}'. {suggest(unknown[0], lengths)}", "scored"
            )
        if not self.args.keys() & {"dt", "timing"}:
            return
        lost = [name for name, each in lengths.items() if not (all if name == DECISION else any)(each)]
        if lost := [name for name in lost if _lasts(core, name)]:
            raise Invalid(
                f"with a dt of {core.dt}, {self.env} has no step in the period {' or '.join(map(repr, lost))}. "
                "Lower `dt`, or give the period a `timing` of at least dt, or of 0",
                "args",
            )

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


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with global_streams(seed), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium")  # About neurogym's own use of it.
        yield


def _lasts(core: Any, period: str) -> bool:
    """Whether a period has a duration before it is rounded."""
    with patch.object(core, "dt", 1e-6), suppress(KeyError, ValueError):
        return any(core.sample_time(period) > 0 for _ in range(SURVEYED))
    return False


def _responses(trial: Trial) -> np.ndarray | None:
    """The scored steps at which a trial is answered. None if it asks for no response, and does not say when."""
    steps = trial.targets > 0
    if steps.any() or (trial.targets == UNSCORED).all():
        return steps
    if DECISION not in trial.periods:
        return None
    steps[trial.periods[DECISION]] = True
    return steps & (trial.targets != UNSCORED)
