"""Psychometric, chronometric and block-switch curves, from the trial table of a network, actor or mouse."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.models.ibl_players import IBLPlayer, RecordedTrials
from ...registry.tasks.ibl import bayes
from ...registry.tasks.ibl.loop import BLANKS
from ...registry.tasks.ibl.task import IBL, SHORTEST_BLOCK
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


@register("ibl_behaviour")
class Behaviour(Analysis):
    """How choices depend on the contrast and the block, beside the Bayesian observer's.

    The observer sees what the model saw and stops when it stopped, so it is the ceiling for that timing.
    Contrasts are shares of the largest. What a table cannot give (a mouse's steps) is NaN. The `unbiased`
    curves exist only for a recording that has trials outside blocks.
    """

    needs_task = IBL
    needs_model = (NeuralModel, IBLPlayer)
    outputs = {
        "contrast": Variable("signed contrast, right positive", "contrast"),
        "block": Variable("block", "block"),
        "trial_type": Variable("stimulus against block", "trial_type"),
        "since_switch": Variable("trials since the block switched", "since_switch"),
        "accuracy": Variable("share of trials that are correct"),
        "timeouts": Variable("share of trials with no choice"),
        "steps_per_trial": Variable("length of a trial", units="steps"),
        "prior_gap": Variable("concordant minus discordant accuracy at zero contrast"),
        "chose_right": Variable("share of choices to the right", "block contrast"),
        "psychometric": Variable("accuracy", "trial_type contrast"),
        "chronometric": Variable("length of a trial", "trial_type contrast", units="steps"),
        "reaction_time": Variable("median reaction time", "trial_type contrast", units="s"),
        "unbiased_chose_right": Variable("share of choices to the right outside blocks", "contrast"),
        "unbiased_accuracy": Variable("accuracy outside blocks", "contrast"),
        "unbiased_reaction_time": Variable("median reaction time outside blocks", "contrast", units="s"),
        "recovery": Variable("accuracy", "since_switch"),
        "observer_accuracy": Variable("accuracy of the Bayesian observer"),
        "shortfall": Variable("the observer's accuracy minus the model's"),
        "agreement": Variable("share of choices that are the observer's"),
    }

    as_observer: bool = param(False, "Describe the observer's choices, not the model's.")

    def check(self, task: IBL, model: Any) -> None:
        if self.as_observer and isinstance(model, RecordedTrials):
            raise Invalid("the observer needs the observations, which a recording lacks", "as_observer")

    @undefined_results("observer_accuracy")
    def measure(self, run: Run[IBL, Any]) -> Results:
        trials = run.task.trials(run.model, run.rng)
        if "evidence" not in trials:
            return behaviour(trials) | dict.fromkeys(("observer_accuracy", "shortfall", "agreement"), np.nan)
        ideal = observer_choices(trials, run.task)
        results = behaviour(trials.assign(choice=ideal) if self.as_observer else trials)
        ceiling = np.mean(ideal == trials["side"])
        return results | {
            "observer_accuracy": ceiling,
            "shortfall": ceiling - results["accuracy"],
            "agreement": np.mean(ideal == trials["choice"]),
        }


def observer_choices(trials: pd.DataFrame, task: IBL) -> np.ndarray:
    prior = bayes.side_prior(bayes.block_beliefs(trials, task.concordance)[0], task.concordance)
    looks = trials["steps"].to_numpy() - BLANKS
    return np.where(
        logit(prior) + bayes.side_evidence(trials["evidence"].to_numpy(), looks, task.contrasts) > 0, 1, -1
    )


def behaviour(trials: pd.DataFrame) -> dict[str, Any]:
    """The curves of a table with columns session, block, side, contrast and choice; see `read_trials`."""
    trials = trials.reindex(columns=trials.columns.union(["steps", "reaction_time"])).assign(
        correct=trials["choice"] == trials["side"],
        right=(trials["choice"] > 0).where(trials["choice"] != 0).astype(float),
        signed=(trials["side"] * trials["contrast"] / (trials["contrast"].max() or 1)).round(6) + 0.0,
        concordant=trials["side"] * trials["block"],
    )
    contrasts = np.unique(trials["signed"])

    def curves(column: str, split: str, order: list[int], statistic: str = "mean") -> np.ndarray:
        cells = trials.groupby([split, "signed"])[column].agg(statistic).unstack()
        return cells.reindex(index=order, columns=contrasts).to_numpy(float)

    unbiased = {}
    if (trials["block"] == 0).any():
        unbiased = {
            "unbiased_chose_right": curves("right", "block", [0])[0],
            "unbiased_accuracy": curves("correct", "block", [0])[0],
            "unbiased_reaction_time": curves("reaction_time", "block", [0], "median")[0],
        }
    guesses = trials[trials["contrast"] == 0].groupby("concordant")["correct"].mean()
    return {
        "contrast": contrasts,
        "block": ["left", "right"],
        "trial_type": ["concordant", "discordant"],
        "accuracy": trials["correct"].mean(),
        "timeouts": (trials["choice"] == 0).mean(),
        "steps_per_trial": trials["steps"].mean(),
        "prior_gap": guesses.get(1, np.nan) - guesses.get(-1, np.nan),
        "chose_right": curves("right", "block", [-1, 1]),
        "psychometric": curves("correct", "concordant", [1, -1]),
        "chronometric": curves("steps", "concordant", [1, -1]),
        "reaction_time": curves("reaction_time", "concordant", [1, -1], "median"),
        **unbiased,
        **_recovery(trials),
    }


def _recovery(trials: pd.DataFrame) -> dict[str, np.ndarray]:
    """Accuracy through the blocks that follow one on the other side."""
    previous = trials.groupby("session")["block"].shift()
    blocks = [trials["session"], (trials["block"] != previous).groupby(trials["session"]).cumsum()]
    follows_switch = (previous * trials["block"] < 0).groupby(blocks).transform("first")
    since, shown = trials.groupby(blocks).cumcount(), np.arange(SHORTEST_BLOCK)
    accuracy = trials["correct"][follows_switch].groupby(since[follows_switch]).mean()
    return {"since_switch": shown, "recovery": accuracy.reindex(shown).to_numpy(float)}
