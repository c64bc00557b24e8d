"""The closed loop, for many streams at once. Sides are -1 for left and +1 for right."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

BLANKS, LOOKS = 2, 10  # A trial's blank steps, and the most observations that it offers.
STEPS = BLANKS + LOOKS
PERIODS = {"blank": np.arange(STEPS) < BLANKS, "stimulus": np.arange(STEPS) >= BLANKS}
SURE = 0.9  # A player has chosen once it gives a side more than this probability.

# By the step of the trial, and by whether the player is (undecided, right, wrong): 0, 1 and -1.
_REWARD = np.array([[0, 0, 0]] * BLANKS + [[-0.05, 1, -1]] * (LOOKS - 1) + [[-1, 1, -1]])
_ADVANCE = np.where(np.abs(_REWARD) == 1, STEPS - np.arange(STEPS)[:, None], 1)

# (inputs (stream, 3), each stream's place in the script) -> each stream's probability of "right"
Player = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Script(NamedTuple):
    """All that the world would show, were the player to wait out every trial."""

    block: np.ndarray  # (stream, trial)
    side: np.ndarray
    contrast: np.ndarray
    observations: np.ndarray  # (stream, trial, STEPS, left and right)
    trials: np.ndarray  # (stream,): how many of the trials each stream plays

    @property
    def evidence(self) -> np.ndarray:
        """Right minus left: (stream, trial, STEPS)."""
        return self.observations[..., 1] - self.observations[..., 0]


class Position(NamedTuple):
    place: np.ndarray  # STEPS * trial + step
    reward: np.ndarray  # Earned by the last step, and shown on the next.


@attrs.frozen
class Rollout:
    """What happened. Arrays are (time, stream); a stream that has finished is no longer `live`."""

    script: Script
    inputs: np.ndarray  # (time, stream, 3): left, right, and the last step's reward
    p_right: np.ndarray
    reward: np.ndarray
    place: np.ndarray
    live: np.ndarray
    end: Position

    @property
    def observing(self) -> np.ndarray:
        return self.live & (self.place % STEPS >= BLANKS)

    def per_step(self, per_trial: np.ndarray) -> np.ndarray:
        return np.take_along_axis(per_trial.T, self.place // STEPS, 0)

    def rows(self, per_step: np.ndarray) -> np.ndarray:
        """(time, stream, ...) as (row, ...): the live steps of one stream after another."""
        return per_step.swapaxes(0, 1)[self.live.T]

    def trial_of_rows(self) -> np.ndarray:
        """Each row's place in `table`."""
        return (self.rows(self.place) % STEPS == 0).cumsum() - 1

    def table(self) -> pd.DataFrame:
        """One row for each finished trial. `evidence` sums right minus left over what was seen."""
        stream, time = np.nonzero((self.live & (np.abs(self.reward) == 1)).T)
        trial, step = np.divmod(self.place[time, stream], STEPS)
        columns = {name: getattr(self.script, name)[stream, trial] for name in ("block", "side", "contrast")}
        evidence = self.script.evidence.cumsum(-1)[stream, trial, step]
        played = {"choice": decision(self.p_right[time, stream]), "steps": step + 1, "evidence": evidence}
        return pd.DataFrame({"session": stream, **columns, **played})


def decision(p_right: np.ndarray) -> np.ndarray:
    """The side that a player is sure of, or 0."""
    return np.subtract(p_right > SURE, p_right < 1 - SURE, dtype=np.int8)


def play(player: Player, script: Script, steps: int | None = None, start: Position | None = None) -> Rollout:
    """Play `steps` steps, or else until every stream has finished its trials."""
    streams, ends = np.arange(len(script.trials)), script.trials * STEPS
    observations, last = script.observations.reshape(len(streams), -1, 2), ends - 1
    place, reward = start or Position(np.zeros_like(streams), np.zeros(len(streams)))
    record = []
    for time in count():
        if time == steps or (steps is None and (place >= ends).all()):
            break
        at = np.minimum(place, last)
        trial, step = np.divmod(at, STEPS)
        inputs = np.empty((len(streams), 3), observations.dtype)
        inputs[:, :2], inputs[:, 2] = observations[streams, at], reward
        p_right = player(inputs, at)
        outcome = decision(p_right) * script.side[streams, trial]
        reward = _REWARD[step, outcome]
        record.append((inputs, p_right, reward, place))
        place = place + _ADVANCE[step, outcome]
    inputs, p_right, rewards, places = map(np.array, zip(*record, strict=True))
    return Rollout(
        script, inputs, p_right, rewards, places.clip(max=last), places < ends, Position(place, reward)
    )
