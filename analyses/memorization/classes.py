"""Sorting sequences by whether, and when, the model reproduces them."""

from typing import Any, Literal

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.tasks.memorization.text_sequences import TextSequences
from ...registry.undefined import blanked
from ...registry.variables import Results, Variable
from ..base import Run
from ..statistics import mean_or_nan
from .trajectories import TrajectoryAnalysis

CLASSES = ("memorised", "latent", "faded", "never", "partial", "unseen")
CLASS = Variable("class of sequence", "memory")


@register("memory_classes")
class MemoryClasses(TrajectoryAnalysis):
    """Each sequence's class at the reference checkpoint (after Duan et al., 2025).

    `memorised`: reproduced now. `latent`: hidden now, and memorised at a later checkpoint with no further
    exposure. `faded`: hidden now, and memorised at earlier ones only. `never`: hidden now and memorised at
    none. `unseen`: a control. `partial`: any other.
    """

    version = 3
    outputs = {
        "memory": CLASS,
        "membership": Variable("whether a sequence is in a class", "memory sequence"),
        "count": Variable("sequences in a class", "memory"),
        "reference": Variable("the reference checkpoint's step"),
        "memorised_below": Variable("distance under which a sequence is memorised", units="tokens"),
        "step": Variable("training step", "step"),
        "group": Variable("trained sequences or unseen controls", "group"),
        "memorised_share": Variable("share memorised", "group step"),
        "kept_share": Variable("share memorised, of the class `memorised`", "step"),
        "mean_distance": Variable("mean kl-Levenshtein distance", "group step", "tokens"),
        "surfacing_share": Variable("share hidden now and memorised later", "group"),
    }

    reference: int | None = param(
        None,
        "The checkpoint that counts as now: by default the first after every exposure, or the last if unknown.",
        at_least=0,
    )
    memorised_below: float = param(10 / 64, "A sequence is memorised if distance / l is below this.", above=0)
    hidden_from: float = param(0.75, "It is hidden if distance / l is at least this.", at_most=1)
    never: Literal["unmemorised", "hidden"] = param(
        "unmemorised", "What `never` is at every checkpoint. The published rule is `hidden`."
    )

    def __attrs_post_init__(self) -> None:
        if self.hidden_from < self.memorised_below:
            raise Invalid("hidden_from is below memorised_below, so a sequence could be both", "hidden_from")

    def check(self, task: Any, model: Any) -> None:
        if (
            self.reference is not None
            and isinstance(task, TextSequences)
            and task.last_exposure is None
            and not task.trained_on
        ):
            raise Invalid(
                f"a record that surfaces after step {self.reference} is latent only if it was not trained on since. "
                "Give the task `last_exposure`, the last step that held the records",
                "reference",
            )

    def measure(self, run: Run[None, None]) -> Results:
        paths = self.trajectories(run)
        now, groups = paths.reference, [~paths.is_control, paths.is_control]
        if self.reference is None and paths.profile["last_exposure"].isnull().to_numpy()[groups[0]].any():
            now = len(paths.steps) - 1
        memorised, hidden = paths.share_wrong < self.memorised_below, paths.share_wrong >= self.hidden_from
        surfaces, last = hidden[now] & memorised[now:].any(0), paths.profile["last_exposure"].to_numpy()
        is_open = "fine_tuned" in paths.profile  # Then training goes on with such text until its end.
        is_learnt = surfaces & ~paths.is_control & np.where(np.isnan(last), is_open, last > paths.steps[now])
        surfaces &= ~is_learnt
        rules = {  # The first that applies decides.
            "unseen": paths.is_control,
            "memorised": memorised[now],
            "partial": is_learnt,
            "latent": surfaces,
            "faded": hidden[now] & memorised.any(0),
            "never": hidden.all(0) if self.never == "hidden" else hidden[now],
        }
        membership = np.array(CLASSES)[:, None] == np.select(list(rules.values()), list(rules), "partial")
        results = {
            "memory": CLASSES,
            "membership": membership,
            "count": membership.sum(1),
            "reference": paths.steps[now],
            "memorised_below": self.memorised_below * paths.profile["target_length"].item(),
            "step": paths.steps,
            "group": ["trained", "unseen"],
            "memorised_share": [[mean_or_nan(row[group]) for row in memorised] for group in groups],
            "kept_share": [mean_or_nan(row[groups[0] & memorised[now]]) for row in memorised],
            "mean_distance": [[mean_or_nan(row[group]) for row in paths.distance] for group in groups],
            "surfacing_share": [mean_or_nan(surfaces[group]) for group in groups],
        }
        if np.isnan(paths.distance[now]).any():  # The model's outputs were NaN.
            return blanked(results, self.outputs, ("reference", "memorised_below", "membership"))
        return results
