"""Small networks that stand in for a trained one: RADD, and its rivals. Later stages name them as `model`."""

from typing import Any, Literal

import attrs
import numpy as np
import torch
from sklearn.linear_model import LinearRegression
from torch.nn.functional import cross_entropy

from ...registry.component import param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RNN, RecurrentNetwork
from ...registry.models.sequence import SequenceNetwork
from ...registry.tasks.base import Losses, Step
from ...registry.tasks.ibl.loop import Rollout
from ...registry.tasks.ibl.networks import replay
from ...registry.tasks.ibl.task import IBL
from ...registry.training.base import Training
from ...registry.training.gradient import Gradient
from ...registry.training.optimizers import SGD
from ...registry.undefined import require_finite
from ...registry.variables import Results, Variable
from ..base import ModelMaker, Run
from .behaviour import behaviour
from .beliefs import FITTED, check_has_plane, network_plane

TWO_UNITS = RNN(units=2, activation="tanh", bias=True, init="uniform")
FIDELITY = {
    "accuracy_change": Variable("the student's accuracy minus the teacher's"),
    "gap_change": Variable("the student's prior gap minus the teacher's"),
}


def fidelity(run: Run[IBL, SequenceNetwork], made: RecurrentNetwork) -> Results:
    """Compare the student with its teacher on the same fresh trials."""
    seed = run.rng.integers(2**32)
    teacher, student = (behaviour(run.task.trials(m, np.random.default_rng(seed))) for m in (run.model, made))
    return {
        "accuracy_change": student["accuracy"] - teacher["accuracy"],
        "gap_change": student["prior_gap"] - teacher["prior_gap"],
    }


@register("radd")
class RADD(ModelMaker):
    """Representations and Dynamics Distillation (Schaeffer et al., 2020): two units from one regression.

    With z the teacher's belief coordinates scaled into (-1, 1), least squares fits
    artanh z_t = A z_{t-1} + B u_t + a. The student's logit is a regression of the teacher's on z_stimulus.
    """

    needs_task = IBL
    needs_model = NeuralModel
    outputs = {
        "belief": Variable("unit of the student", "belief"),
        "source": Variable("what feeds it", "source"),
        "weight": Variable("weight of the student", "belief source"),
        "memory_lead": Variable("self-weight of the block unit minus that of the stimulus unit"),
        "r_squared": Variable("held-out R² of one step"),
        "free_running": Variable("correlation with the teacher, running freely on its inputs", "belief"),
        **FIDELITY,
    }

    def check(self, task: Any, model: NeuralModel) -> None:
        check_has_plane(task, model)

    def makes(self, task: Any, model: Any) -> RNN:
        return TWO_UNITS

    def make(self, run: Run[IBL, SequenceNetwork]) -> tuple[Results, RecurrentNetwork]:
        require_finite(run.model)
        rollout = run.task.test(run.model, run.rng)
        coordinates = network_plane(run.model, rollout).coordinates
        z = coordinates / (1.01 * np.abs(coordinates).max())
        weight, bias, r_squared = fit_dynamics(z, rollout)
        logits = rollout.rows(replay(run.model, rollout).output.cpu().numpy())
        gain, offset = np.polyfit(z[:, 0], logits[:, 1] - logits[:, 0], 1)
        fitted = {"recurrent.weight": weight[:, :2], "input.weight": weight[:, 2:], "input.bias": bias}
        fitted |= {"readout.weight": np.array([[0, 0], [gain, 0]]), "readout.bias": np.array([0, offset])}
        student = TWO_UNITS.create(run.task, run.model.device)
        TWO_UNITS.restore(student, fitted)
        free = rollout.rows(replay(student, rollout).hidden.cpu().numpy())
        return {
            "belief": ["stimulus", "block"],
            "source": ["stimulus", "block", "left", "right", "reward"],
            "weight": weight,
            "memory_lead": weight[1, 1] - weight[0, 0],
            "r_squared": r_squared,
            "free_running": np.corrcoef(free.T, z.T).diagonal(2),
            **fidelity(run, student),
        }, student


def fit_dynamics(z: np.ndarray, rollout: Rollout) -> tuple[np.ndarray, np.ndarray, float]:
    """Weights [A B], bias and held-out R² for states `z`, one for each of the rollout's rows."""
    later = np.flatnonzero(rollout.rows(rollout.place) > 0)  # A stream's first step has no step before it.
    causes, effects = np.hstack([z[later - 1], rollout.rows(rollout.inputs)[later]]), np.arctanh(z[later])
    split = int(FITTED * len(later))
    fit = LinearRegression().fit(causes[:split], effects[:split])
    return fit.coef_, fit.intercept_, fit.score(causes[split:], effects[split:])


@schema
class Imitation(IBL):
    """The teacher plays, and the loss is the student's cross-entropy to its outputs at every step."""

    teacher: SequenceNetwork

    def training_loss(self, network: SequenceNetwork, step: Step) -> Losses:
        with torch.no_grad():
            rollout, logits = self.next_window(self.teacher, step)
        trace, live = replay(network, rollout, step.carry.get("student")), rollout.live
        step.carry["student"] = trace.state.detach()
        return {"loss": cross_entropy(trace.output[live], logits[live].softmax(-1))}


@register("trained_student")
class TrainedStudent(ModelMaker):
    """RADD's rivals: two units trained by gradient, on the teacher's outputs or on the task itself."""

    needs_task = IBL
    needs_model = NeuralModel
    outputs = FIDELITY

    target: Literal["teacher", "task"] = param("teacher", "`teacher` is ordinary distillation.")
    training: Training = param(
        Gradient(batch_size=32, optimizer=SGD(lr=0.1, momentum=0.1), clip=1.0), "How the student is trained."
    )

    def check(self, task: IBL, model: Any) -> None:
        self.training.check(task, TWO_UNITS)

    def makes(self, task: Any, model: Any) -> RNN:
        return TWO_UNITS

    def make(self, run: Run[IBL, SequenceNetwork]) -> tuple[Results, RecurrentNetwork]:
        require_finite(run.model)
        lesson = run.task
        if self.target == "teacher":
            lesson = Imitation(teacher=run.model, **attrs.asdict(run.task, recurse=False))  # type: ignore[arg-type]
        with torch.enable_grad():
            student, _ = self.training.train(lesson, TWO_UNITS, str(run.model.device))
        return fidelity(run, student), student
