"""Those who do the IBL task without being trained: Bayesian actors, and animals."""

from pathlib import Path
from typing import Literal

import attrs
import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..component import REQUIRED, Invalid, param, register
from ..tasks.base import Task
from ..tasks.ibl import bayes
from ..tasks.ibl.loop import BLANKS, LOOKS, Player, Script, decision
from ..tasks.ibl.recordings import read_trials
from ..tasks.ibl.task import IBL
from .base import Model

DECAY = 0.9  # Of the running average of sides.


class IBLPlayer(Model):
    def check(self, task: Task) -> None:
        if not isinstance(task, IBL):
            raise Invalid(f"the model '{self.type_name}' does the task 'ibl', not '{task.type_name}'", "type")


@register("recorded_trials")
class RecordedTrials(IBLPlayer):
    """An animal's IBL trial table, standing where a model would, so that it shares a network's figures."""

    version = 2

    file: Path = param(REQUIRED, "CSV or Parquet, with the IBL's column names.")
    sessions: tuple[str, ...] = param(
        (),
        "The columns that tell sessions apart. If unset, any of `subject`, `eid` and `session`.",
        absent_at=(),
    )

    def check(self, task: Task) -> None:
        super().check(task)
        read_trials(self.file, self.sessions)

    def build(self, task: IBL) -> pd.DataFrame:
        return read_trials(self.file, self.sessions)


@register("bayesian_actor")
class BayesianActor(IBLPlayer):
    """Plays the IBL task by Bayes' rule, and chooses once it is 90% sure.

    The `published` actor takes its belief in the block for its prior on the side, treats the contrast as
    redrawn at every step, and after a timeout assumes the side that it did not favour.
    """

    variant: Literal["exact", "published"] = param("exact", "The inference.")
    prior: Literal["blocks", "running_average", "flat"] = param("blocks", "What it makes of past sides.")

    def build(self, task: IBL) -> "Actor":
        return Actor(self, task)


@attrs.frozen
class Actor:
    options: BayesianActor
    task: IBL

    def player(self, script: Script) -> Player:
        beliefs = self.beliefs(script).reshape(len(script.trials), -1)
        return lambda inputs, place: beliefs[np.arange(len(place)), place]

    def beliefs(self, script: Script) -> np.ndarray:
        """P(right) at every step (stream, trial, step), were the trial to last that long."""
        published, concordance = self.options.variant == "published", self.task.concordance
        looks, contrasts = script.evidence[..., BLANKS:].astype(float), self.task.contrasts
        if published:
            evidence = bayes.side_evidence(looks, 1, contrasts).cumsum(-1)
        else:
            evidence = bayes.side_evidence(looks.cumsum(-1), np.arange(1, LOOKS + 1), contrasts)
        beliefs = np.pad(evidence, [(0, 0), (0, 0), (BLANKS, 0)])
        block = prior = np.full(len(beliefs), 0.5)
        for now, side in zip(beliefs.swapaxes(0, 1), script.side.T, strict=True):
            now[:] = expit(logit(prior)[:, None] + now)
            if published:
                side = np.where(decision(now[:, BLANKS:]).any(1), side, np.where(now[:, -1] > 0.5, -1, 1))
            if self.options.prior == "blocks":
                block = bayes.predict_block(bayes.update_block(block, side, concordance))
                prior = block if published else bayes.side_prior(block, concordance)
            elif self.options.prior == "running_average":
                prior = DECAY * prior + (1 - DECAY) * (side > 0)
        return beliefs
