"""Drawing a neurogym environment's trials, so that any batch stands for a long session."""

import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .trials import Trial

PROBED = 2048  # Trials over which an environment is tried for a memory of earlier ones.
PROBE_SEEDS = 8


class Session:
    """A fresh environment, whose trials depend on `seed` alone."""

    def __init__(self, environment: Any, seed: int) -> None:
        from neurogym.utils import scheduler

        environment.seed(seed)
        self.environment, self._parts = environment, list(_parts(environment))
        blocks = (scheduler.SequentialBlockSchedule, scheduler.RandomBlockSchedule)
        known = (*blocks, scheduler.SequentialSchedule, scheduler.RandomSchedule)
        self.schedules = [each for each in self._parts if type(each) in known]
        self._choosers = [each for each in self._parts if "next_i_env" in getattr(each, "__dict__", ())]
        self._choosers = [each for each in self._choosers if each.schedule in self.schedules]
        self._cores = [each for each in self._parts if "start_ind" in getattr(each, "__dict__", ())]
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        """neurogym's `seed` misses some generators, and gives the rest one stream, which ties delays to stimuli."""
        generators = (
            each for each in self._parts if isinstance(each, np.random.RandomState | np.random.Generator)
        )
        for count, each in enumerate(generators, 1):
            if isinstance(each, np.random.RandomState):
                each.seed([seed, count])
            else:
                each.bit_generator.state = type(each.bit_generator)([seed, count]).state

    def advance(self) -> dict[str, Any]:
        """Make a trial at a random place in every schedule, and return what the environment says of it."""
        for schedule in self.schedules:
            ends = np.cumsum(getattr(schedule, "block_lens", [1] * schedule.n))
            schedule.i, schedule.count = int(ends.searchsorted(schedule.rng.rand() * ends[-1], "right")), 0
        for chooser in self._choosers:  # It has picked its next environment a trial ahead.
            chooser.next_i_env = chooser.schedule.i
        for core in self._cores:  # The periods of an earlier trial would pass for this one's.
            core.start_ind.clear()
        return self.environment.new_trial() or {}

    def trial(self) -> Trial | None:
        """With all its targets. None if the environment gives none."""
        conditions, core = self.advance(), self.environment.unwrapped
        if not (hasattr(core, "ob") and hasattr(core, "gt")):
            return None
        periods = {name: slice(first, core.end_ind[name]) for name, first in core.start_ind.items()}
        targets = core.gt.astype(int if core.gt.ndim == 1 else np.float32)
        return Trial(core.ob.reshape(len(core.ob), -1).copy(), targets, dict(conditions), periods)


def first_memory(begin: Callable[[], Session]) -> int | None:
    """After how many trials the same random numbers first give another trial than at the start, if ever."""

    def probe(session: Session, seed: int) -> tuple[bytes, bytes]:
        session.reseed(seed)
        np.random.seed(seed)
        random.seed(seed)
        trial = session.trial()
        assert trial is not None
        return trial.inputs.tobytes(), trial.targets.tobytes()

    firsts, session = [probe(begin(), seed) for seed in range(PROBE_SEEDS)], begin()
    for number in range(PROBED):
        if number > 4 * PROBE_SEEDS and number % 7:
            session.advance()
        elif probe(session, number % PROBE_SEEDS) != firsts[number % PROBE_SEEDS]:
            return number
    return None


def _parts(environment: Any) -> Iterator[Any]:
    """Its wrappers, inner environments, schedules and generators."""
    pending, seen = [environment], set()
    while pending:
        if id(each := pending.pop()) in seen:
            continue
        seen.add(id(each))
        if isinstance(each, np.random.RandomState | np.random.Generator):
            yield each
        elif isinstance(each, dict | list | tuple):
            pending += each.values() if isinstance(each, dict) else each
        elif hasattr(each, "unwrapped") or any(
            x.__module__.startswith("neurogym") for x in type(each).__mro__
        ):
            yield each
            pending += vars(each).values()
