"""Bayesian inference of the block across trials, and of the side within one.

Blocks are taken as a two-state Markov chain, which ignores the limits on their length.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from .task import SWITCH


def predict_block(belief: np.ndarray) -> np.ndarray:
    """P(right block) on the next trial, from P(right block) on this one."""
    return SWITCH + (1 - 2 * SWITCH) * belief


def side_prior(belief: np.ndarray, concordance: float) -> np.ndarray:
    """P(right stimulus), from P(right block)."""
    return 1 - concordance + (2 * concordance - 1) * belief


def update_block(belief: np.ndarray, side: np.ndarray, concordance: float) -> np.ndarray:
    """P(right block) once a trial's side is known."""
    odds = belief / (1 - belief) * (concordance / (1 - concordance)) ** side.astype(float)
    return odds / (1 + odds)


def side_evidence(total: np.ndarray, looks: np.ndarray | int, contrasts: Sequence[float]) -> np.ndarray:
    """Log likelihood ratio of right to left, given the `total` of right minus left over `looks` steps.

    Each difference is N(side * contrast, 2), and the contrast is unknown but fixed for the trial.
    """
    contrast = np.array(contrasts, float)
    pull, cost = np.multiply.outer(total, contrast / 2), np.multiply.outer(looks, contrast**2 / 4)
    return logsumexp(pull - cost, -1) - logsumexp(-pull - cost, -1)


def block_beliefs(trials: pd.DataFrame, concordance: float) -> tuple[np.ndarray, np.ndarray]:
    """P(right block) before and after each trial of a table, for one who learns every true side."""
    session, number = pd.factorize(trials["session"])[0], trials.groupby("session").cumcount().to_numpy()
    sides = np.zeros((number.max() + 1, session.max() + 1))
    sides[number, session] = trials["side"]
    after = np.full((len(sides) + 1, sides.shape[1]), 0.5)
    for index, side in enumerate(sides):
        after[index + 1] = update_block(predict_block(after[index]), side, concordance)
    return predict_block(after[number, session]), after[number + 1, session]
