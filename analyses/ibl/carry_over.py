"""Whether evidence about one trial's stimulus moves the network's prior for the next."""

import attrs
import numpy as np

from ...registry.component import param, register
from ...registry.models.base import NeuralModel
from ...registry.models.sequence import SequenceNetwork
from ...registry.tasks.ibl.loop import BLANKS, Rollout
from ...registry.tasks.ibl.networks import replay
from ...registry.tasks.ibl.task import IBL
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run


def nudge_effects(network: SequenceNetwork, rollout: Rollout, size: float, every: int) -> tuple[float, float]:
    """The mean change in the log odds of right for each unit of added evidence: at once, and in the next trial."""
    later = BLANKS + 1  # From a trial's last step to the next one's first observation.
    is_last = rollout.observing & (np.abs(rollout.reward) == 1)
    is_chosen = is_last & (is_last.cumsum(0) % every == 0)
    time, stream = np.nonzero(is_chosen[:-later] & rollout.live[later:])

    def log_odds(evidence: float) -> np.ndarray:
        inputs = rollout.inputs.copy()
        inputs[time, stream, :2] += [-evidence / 2, evidence / 2]
        return replay(network, attrs.evolve(rollout, inputs=inputs)).output.diff()[..., 0].cpu().numpy()

    slope = (log_odds(size) - log_odds(-size)) / (2 * size)
    return slope[time, stream].mean(), slope[time + later, stream].mean()


@register("carry_over")
class CarryOver(Analysis):
    """Nudge a trial's last observation, replay all else as it was, and see how the next trial begins.

    The feedback tells which side was right, so a Bayesian observer's next prior does not move at all.
    A network's does if its beliefs in the stimulus and in the block are coupled.
    """

    needs_task = IBL
    needs_model = NeuralModel
    outputs = {
        "at_once": Variable("change of the log odds per unit of evidence"),
        "next_trial": Variable("the same at the next trial's first observation"),
        "share": Variable("the second change over the first"),
    }

    size: float = param(0.1, "Evidence that is added and taken away.", above=0)
    every: int = param(20, "Trials between nudges, so that each has faded before the next.", at_least=2)

    @undefined_results()
    def measure(self, run: Run[IBL, SequenceNetwork]) -> Results:
        rollout = run.task.test(run.model, run.rng)
        at_once, next_trial = nudge_effects(run.model, rollout, self.size, self.every)
        return {"at_once": at_once, "next_trial": next_trial, "share": next_trial / at_once}
