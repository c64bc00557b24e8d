"""What the analyses of recall over checkpoints share."""

from typing import Any, ClassVar

import attrs
import numpy as np

from ...registry.component import Invalid, param, schema
from ..base import Analysis, Kinds, Run, reads


@attrs.frozen(eq=False)
class Trajectories:
    """`distance` and `loss` are (checkpoint, sequence). `reference` indexes the checkpoints."""

    steps: np.ndarray
    distance: np.ndarray
    loss: np.ndarray
    reference: int
    profile: Any  # The dataset of a `sequence_profile`.

    @property
    def is_control(self) -> np.ndarray:
        return self.profile["is_control"].to_numpy().astype(bool)

    @property
    def share_wrong(self) -> np.ndarray:
        """The distance over the target's length."""
        return self.distance / self.profile["target_length"].item()


@schema
class TrajectoryAnalysis(Analysis):
    """An analysis of stored recall. It needs no model."""

    needs_task: ClassVar[Kinds] = None
    needs_model = None

    recall: str = reads(
        "recall", "A `recall` stage at checkpoints.", needs=("distance", "loss"), over_steps=True
    )
    profile: str = reads("profile", "A `sequence_profile` stage.", needs=("is_control", "last_exposure"))
    reference: int | None = param(
        None, "The checkpoint that counts as now. If unset, the first after every known exposure.", at_least=0
    )

    def trajectories(self, run: Run[Any, Any]) -> Trajectories:
        recall, profile = run.results[self.recall].transpose("step", "sequence"), run.results[self.profile]
        steps, exposed_until = recall["step"].to_numpy(), int(profile["last_exposure"].fillna(0).max())
        matches = steps >= exposed_until if self.reference is None else steps == self.reference
        if not matches.any():
            wanted = (
                f"at or after step {exposed_until}" if self.reference is None else f"at step {self.reference}"
            )
            raise Invalid(f"no checkpoint lies {wanted}; they are {steps.tolist()}", "reference")
        distance, loss = (recall[name].to_numpy().astype(float) for name in ("distance", "loss"))
        return Trajectories(steps, distance, loss, int(matches.argmax()), profile)
