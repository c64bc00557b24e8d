"""What is random in a trial, drawn for a whole batch at once. One step is 100 ms."""

from typing import Any, NamedTuple

import attrs
import numpy as np

from .rules import DECIDE, MATCH, REACH

RING = 16  # Positions on a ring, and units that encode it.
HALF = RING // 2
FIXATION, FIRST, DELAY, SECOND, DECISION = range(5)
PERIODS = ("fixation", "stimulus", "delay", "second_stimulus", "decision")  # Their names in a spec.
LONGEST_DELAY = 11

# Pairs of strengths for a decision's two stimuli: shown together, and one after the other.
_TOGETHER = 0.5 + np.outer([-0.64, -0.32, -0.16, -0.08, 0.08, 0.16, 0.32, 0.64], [0.5, -0.5])
_IN_TURN = np.array([(a, b) for a in (0.3, 0.6, 1.0) for b in (0.3, 0.6, 1.0) if a != b])


@attrs.frozen(kw_only=True)
class Style:
    """The choices that apply to every task of a battery; `ModCog` documents them."""

    published: bool = False
    off_grid: bool = False
    varied_delays: bool = False


class DrawnTrials(NamedTuple):
    """Each field has one entry a trial. A family ignores the fields that it has no use for."""

    rule: np.ndarray  # Rows of `rule_table`.
    epochs: np.ndarray  # (trial, 5): the steps of fixation, first, delay, second and decision
    ring: np.ndarray  # The ring of a reach or a match.
    a: np.ndarray  # A reach's answer; otherwise the first stimulus's position.
    b: np.ndarray  # The second stimulus's position.
    match: np.ndarray
    strength: np.ndarray  # (trial, ring, a and b), in a decision
    coin: np.ndarray  # Settles a tied decision.

    def select(self, index: Any) -> "DrawnTrials":
        return DrawnTrials(*(field[index] for field in self))


def draw_trials(rule: np.ndarray, style: Style, rng: np.random.Generator) -> DrawnTrials:
    size = len(rule)
    ring, match, coin = rng.integers(2, size=(3, size))
    a = rng.integers(RING, size=size)
    lower_half = a <= HALF if style.published else a < HALF  # The released code puts a sample at 8 below.
    b = np.select(
        [rule["family"] == DECIDE, rule["by_category"]],
        [a + rng.integers(1, RING, size), rng.integers(HALF, size=size) + HALF * (lower_half != match)],
        a + HALF * (1 - match),
    )
    strength = np.where(
        rule["delayed"][:, None, None], rng.choice(_IN_TURN, (size, 2)), rng.choice(_TOGETHER, (size, 2))
    )
    epochs = _draw_epochs(rule, style, rng)
    if style.off_grid:
        a = a + rng.random(size) * (rule["family"] == REACH)
    return DrawnTrials(
        rule, epochs, ring, a, b % RING, match == 1, strength * rule["shown"][..., None], coin == 1
    )


def _draw_epochs(rule: np.ndarray, style: Style, rng: np.random.Generator) -> np.ndarray:
    size, family, delayed, reacts = len(rule), rule["family"], rule["delayed"], rule["reacts"]
    reach, decide = family == REACH, family == DECIDE
    delay = np.where(family == MATCH, rng.integers(2, LONGEST_DELAY + 1, size), 5 * delayed)
    varies = delayed if style.varied_delays else rule["interval"] != 0
    if style.published:
        delay[reach & ~reacts] = 5  # So go is dlygo,
        varies = varies & ~decide  # and a decision's interval needs no timing.
    return np.column_stack(
        [
            np.choose(family, [5, rng.integers(2, 5, size), 3]),
            5 * ~reacts,
            np.where(varies, rng.integers(LONGEST_DELAY + 1, size=size), delay),
            5 * (delayed & ~reach),
            np.where((rule["sequence"] != 0) & ~reacts, 10, np.choose(family, [5, 2, 9])),
        ]
    )
