"""From trials to inputs and labels, one row a step, with the trials end to end."""

from typing import NamedTuple

import numpy as np

from .rules import DECIDE, MATCH, REACH
from .trials import DECISION, DELAY, FIRST, HALF, RING, SECOND, DrawnTrials, Style

CHANNELS = 1 + 2 * RING  # Fixation, then the two rings.
CLASSES = 1 + RING  # Keep fixating, or respond at a position.
NOISE = 0.1  # 1 / √(100 ms)


class Steps(NamedTuple):
    inputs: np.ndarray  # (row, CHANNELS)
    labels: np.ndarray
    target: np.ndarray  # The position to respond at, which may lie between classes; NaN to fixate.
    trial: np.ndarray
    epoch: np.ndarray


def _count_within(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... afresh for each length: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def render(trials: DrawnTrials, style: Style, noise: np.random.Generator | None = None) -> Steps:
    """Render the trials, with input noise if a generator is given."""
    lengths = trials.epochs.ravel()
    segment = np.repeat(np.arange(len(lengths)), lengths)
    trial, epoch = np.divmod(segment, 5)
    inputs = _epoch_inputs(trials, style).reshape(-1, CHANNELS).repeat(lengths, 0)
    if noise is not None:
        rows = np.flatnonzero((epoch == FIRST) | (epoch == SECOND))
        spread = _noise_spread(trials, style)[trial[rows]]
        inputs[rows] += spread * noise.standard_normal(spread.shape, np.float32)

    target = _answers(trials, style)[trial] + trials.rule["sequence"][trial] * _count_within(lengths)
    target[epoch != DECISION] = np.nan
    responds = ~np.isnan(target)
    nearest = np.rint(target[responds]).astype(int)
    labels = np.zeros(len(trial), int)
    # The released code wraps after adding 1, which turns position 15 into "keep fixating".
    labels[responds] = (1 + nearest) % RING if style.published else 1 + nearest % RING
    return Steps(inputs, labels, target % RING, trial, epoch)


def bump(position: np.ndarray) -> np.ndarray:
    """A ring's activity (..., RING) for a stimulus of strength 1."""
    distance = (np.arange(RING) - position[..., None] + HALF) % RING - HALF
    return 0.8 * np.exp(-(distance**2) / 2)


def _epoch_inputs(trials: DrawnTrials, style: Style) -> np.ndarray:
    """The input (trial, epoch, channel), which is constant within an epoch."""
    rule, size = trials.rule, len(trials.a)
    reach, each = rule["family"] == REACH, np.arange(size)
    place = trials.a + HALF * (reach & rule["inverted"])
    if style.published:  # It turns a reach's stimulus, by one radian a step, and not its answer.
        place = place + reach * rule["interval"] * trials.epochs[:, DELAY] * HALF / np.pi
    on_one_ring = np.eye(2)[trials.ring][..., None] * np.column_stack([np.ones(size), ~reach])[:, None]
    strength = np.where((rule["family"] == DECIDE)[:, None, None], trials.strength, on_one_ring)

    inputs = np.zeros((size, 5, CHANNELS), np.float32)
    inputs[:, :DECISION, 0] = 1
    stimuli = [
        (place, np.where(rule["reacts"], DECISION, FIRST)),
        (trials.b, np.where(rule["delayed"], SECOND, FIRST)),
    ]
    for index, (position, epoch) in enumerate(stimuli):
        inputs[each, epoch, 1:] += (strength[:, :, index, None] * bump(position)[:, None]).reshape(size, -1)
    return inputs


def _noise_spread(trials: DrawnTrials, style: Style) -> np.ndarray:
    """The noise's SD (trial, channel) while a stimulus is on."""
    decide, match = (trials.rule["family"] == family for family in (DECIDE, MATCH))
    rings = [decide | (match & (trials.ring == ring)) for ring in (0, 1)]
    noisy = np.column_stack([decide & style.published, *rings])
    return np.float32(NOISE) * noisy.repeat([1, RING, RING], axis=1)


def lead_of_a(trials: DrawnTrials) -> np.ndarray:
    """How much stronger a decision's first stimulus is on the rings that count; exactly 0 in a tie."""
    return ((trials.strength[..., 0] - trials.strength[..., 1]) * trials.rule["counted"]).sum(1).round(9)


def _answers(trials: DrawnTrials, style: Style) -> np.ndarray:
    """Where each trial's response starts; NaN if there is to be none."""
    rule, lead = trials.rule, lead_of_a(trials)
    stronger = np.where(np.where(lead == 0, trials.coin, lead > 0), trials.a, trials.b)
    matched = np.where(trials.match != rule["inverted"], trials.b, np.nan)
    turn = rule["interval"] * trials.epochs[:, DELAY]
    if style.published:
        turn = turn * (rule["family"] != REACH)
    return np.choose(rule["family"], [trials.a, stronger, matched]) + turn
