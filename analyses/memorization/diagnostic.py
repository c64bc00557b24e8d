"""Telling latent memories from other hidden sequences by their cross-entropy."""

import numpy as np
from sklearn.metrics import roc_auc_score

from ...registry.component import param, register
from ...registry.variables import Results, Variable
from ..base import Analysis, Run, reads
from ..statistics import mean_or_nan
from .classes import CLASS, CLASSES

RATES = np.linspace(0, 1, 101).round(2)


def threshold_at(negatives: np.ndarray, rate: float) -> float:
    """The highest loss below which at most a share `rate` of `negatives` lies."""
    if not len(negatives):
        return np.nan
    return np.append(np.sort(negatives), np.inf)[int(rate * len(negatives) + 1e-9)]


def detected(positives: np.ndarray, threshold: float) -> float:
    return np.nan if np.isnan(threshold) else mean_or_nan(positives < threshold)


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive has the lower loss."""
    if not (len(positives) and len(negatives)):
        return np.nan
    return roc_auc_score(
        np.repeat([1, 0], [len(positives), len(negatives)]), -np.append(positives, negatives)
    )


@register("loss_diagnostic")
class LossDiagnostic(Analysis):
    """How well a low cross-entropy at the reference checkpoint picks out the latent sequences.

    The threshold is set on the unseen controls. Latent and never-memorised sequences are defined by their
    recall, so part of the gap between those two is built in. `auc_by_step` before exposure is the control.
    """

    needs_task = None
    needs_model = None
    outputs = {
        "memory": CLASS,
        "against": Variable("class that latent sequences are told from", "against"),
        "step": Variable("training step", "step"),
        "false_positives": Variable("false-positive rate", "false_positives"),
        "mean_loss": Variable("mean cross-entropy of the targets", "memory", "nats"),
        "auc": Variable("area under the ROC curve", "against"),
        "auc_by_step": Variable(
            "that area for the same classes, with each checkpoint's losses", "against step"
        ),
        "roc": Variable("share of latent sequences detected", "against false_positives"),
        "threshold": Variable("cross-entropy below which a sequence is flagged", units="nats"),
        "flagged_share": Variable("share flagged", "memory"),
        "flagged": Variable("whether a sequence is flagged", "sequence"),
    }

    recall: str = reads("recall", "A `recall` stage at checkpoints.", needs=("loss",), over_steps=True)
    classes: str = reads("classes", "A `memory_classes` stage.", needs=("membership", "reference"))
    false_positive_rate: float = param(0.05, "Most of the unseen controls to flag.", at_least=0, below=1)

    def measure(self, run: Run[None, None]) -> Results:
        losses, classes = (
            run.results[self.recall]["loss"].transpose("step", "sequence"),
            run.results[self.classes],
        )
        members = dict(zip(CLASSES, classes["membership"].to_numpy().astype(bool), strict=True))
        now = losses.sel({"step": classes["reference"].item()}).to_numpy()
        latent, against = members["latent"], ("unseen", "never")
        threshold = threshold_at(now[members["unseen"]], self.false_positive_rate)
        return {
            "memory": CLASSES,
            "against": against,
            "step": losses["step"].to_numpy(),
            "false_positives": RATES,
            "mean_loss": [mean_or_nan(now[member]) for member in members.values()],
            "auc": [auc(now[latent], now[members[name]]) for name in against],
            "auc_by_step": [
                [auc(row[latent], row[members[name]]) for row in losses.to_numpy()] for name in against
            ],
            "roc": [
                [detected(now[latent], threshold_at(now[members[name]], rate)) for rate in RATES]
                for name in against
            ],
            "threshold": threshold,
            "flagged_share": [detected(now[member], threshold) for member in members.values()],
            "flagged": now < threshold,
        }
