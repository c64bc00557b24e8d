"""Is the recursion for the prior exact?"""

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.tasks.clustering.crp import enumerated_prior, exact_prior, sample_labels
from ...registry.tasks.clustering.mixtures import CRPStream
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from ..statistics import exponent

ENUMERATED = 9  # Items whose partitions are all listed.
LONGEST = 2000  # The marginals are a square of this side.


@register("crp_prior")
class PriorCheck(Analysis):
    """The recursion's marginals, against every partition of 9 items and against sampled sequences.

    If the recursion is exact, the squared error of the sampled frequencies falls as 1 / samples.
    """

    needs_task = CRPStream
    needs_model = None
    outputs = {
        "marginal": Variable("P(item is in cluster)", "item cluster", is_fixed=True),
        "enumeration_error": Variable("largest difference from enumeration", is_fixed=True),
        "samples": Variable("sampled sequences", "samples"),
        "sampling_error": Variable("summed squared error of the frequencies", "samples"),
        "error_exponent": Variable("exponent of that error in the number of samples"),
    }

    samples: tuple[int, ...] = param((50, 150, 500, 1500, 5000), "Numbers of sequences.", at_least=1)
    alpha_factor: float = param(1.0, "Multiplies the recursion's α. Any value but 1 is a control.", above=0)

    def check(self, task: CRPStream, model: None) -> None:
        if task.points > LONGEST:
            raise Invalid(f"the prior is tabulated for up to {LONGEST} points, not {task.points}", "type")

    def measure(self, run: Run[CRPStream, None]) -> Results:
        alpha, length, counts = run.task.alpha, run.task.points, np.unique(self.samples)
        marginal, short = exact_prior(alpha * self.alpha_factor, length)[0], min(length, ENUMERATED)
        errors = []
        for count in counts:
            labels = sample_labels(alpha, length, count, run.rng)
            frequency = np.stack([np.bincount(item, minlength=length) for item in labels.T]) / count
            errors.append(np.square(frequency - marginal).sum())
        return {
            "marginal": marginal,
            "enumeration_error": np.abs(marginal[:short, :short] - enumerated_prior(alpha, short)).max(),
            "samples": counts,
            "sampling_error": errors,
            "error_exponent": exponent(counts, np.array(errors)),
        }
