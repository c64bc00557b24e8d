import attrs
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import modelsys as ms
from modelsys.registry.training.base import Fitting
from modelsys.registry.training.gradient import Gradient, Phase
from modelsys.registry.training.optimizers import SGD, Adam, AdamW, RMSprop
from modelsys.registry.training.schedules import Constant, Cosine, LinearDecay, Plateau


class Line(ms.NeuralModel):
    accepts, type_name = (ms.Signals,), "line"

    def build(self, task):
        network = ms.Network()
        network.layer = torch.nn.Linear(1, 1)
        for weight in network.parameters():
            torch.nn.init.ones_(weight)
        return network


@attrs.frozen(kw_only=True)
class Bowl(ms.Task):
    """The loss is (w + b − target)² / 2, so each update can be worked out by hand."""

    metrics = {"weight": ms.Variable("the weight")}
    target: float = 0.0
    jitter: float = 0.0

    def interface(self):
        return ms.Signals(1, 1)

    def sample(self, size, rng):
        return {"x": torch.tensor([[1 + self.jitter * rng.normal()]])}

    def loss(self, network, batch):
        return {"loss": (network.layer(batch["x"]).float() - self.target).square().sum() / 2}

    def evaluate(self, network, rng):
        return {"weight": network.layer.weight.item()}


def weights(training, task=None):
    layer = training.train(task or Bowl(), Line())[0].layer
    return layer.weight.item(), layer.bias.item()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"optimizer": SGD(lr=0.1)}, (0.8, 0.8)),
        ({"optimizer": SGD(lr=0.1), "accumulate": 3}, (0.8, 0.8)),
        ({"optimizer": SGD(lr=0.1), "precision": "bfloat16"}, (0.8, 0.8)),
        ({"optimizer": SGD(lr=0.1), "clip": 2**0.5}, (0.9, 0.9)),
        ({"optimizer": SGD(lr=0.1), "schedule": Constant(warmup=4)}, (0.95, 0.95)),
        ({"optimizer": SGD(lr=0.1, weight_decay=1)}, (0.7, 0.8)),
        ({"optimizer": SGD(lr=0.1, weight_decay=1, decays="all")}, (0.7, 0.7)),
        ({"optimizer": Adam(lr=0.1, weight_decay=1)}, (0.9, 0.9)),
        ({"optimizer": AdamW(lr=0.1, weight_decay=1)}, (0.8, 0.9)),
        ({"optimizer": RMSprop(lr=0.1, alpha=0.75)}, (0.8, 0.8)),
    ],
)
def test_one_update(options, expected):
    assert weights(Gradient(steps=1, **options)) == pytest.approx(expected, abs=1e-5)


def test_bfloat16_rounds_the_forward_pass():
    training, task = Gradient(steps=1, optimizer=SGD(lr=0.1)), Bowl(jitter=1)
    assert (
        0 < abs(weights(training, task)[0] - weights(training.changed(precision="bfloat16"), task)[0]) < 0.01
    )


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (Constant(warmup=2), [0.5, 1, 1, 1]),
        (LinearDecay(), [1, 0.75, 0.5, 0.25]),
        (LinearDecay(start=0.5, floor=0.2), [1, 1, 1, 0.6]),
        (Cosine(warmup=2, floor=0.2), [0.5, 1, 0.6, 0.2]),
    ],
)
def test_schedules(schedule, expected):
    assert [schedule.factor(step, 4, {}) for step in range(1, 5)] == pytest.approx(expected)


def test_plateau_cuts_only_when_the_loss_stalls():
    schedule, memory, factors = Plateau(patience=2, floor=0.3), {}, []
    for loss in [3, 2, 2, 2, 1, 1, 1]:
        schedule.observe(loss, memory)
        factors.append(schedule.factor(1, 9, memory))
    assert factors == [1, 1, 1, 0.5, 0.5, 0.5, 0.3]


def test_curves_and_evaluations_come_on_their_schedules():
    _, curves = Gradient(steps=5, optimizer=SGD(lr=0.25), log_every=2, evaluate_every=3).train(Bowl(), Line())
    losses = 2 * 0.25 ** np.arange(5)
    assert curves["step"].values.tolist() == [2, 4, 5]
    assert_allclose(curves["loss"], [losses[:2].mean(), losses[2:4].mean(), losses[4]])
    assert curves["weight"].to_series().to_dict() == {0: 1, 3: 0.5**3, 5: 0.5**5}


@pytest.mark.parametrize("stop", [1, 3, 4, 6, 7, 9])
def test_a_curriculum_resumes_exactly_from_any_step(tmp_path, stop):
    phases = (
        Phase(steps=3),
        Phase(steps=3, task=Bowl(target=5), optimizer=SGD(momentum=0.9)),
        Phase(steps=3),
    )
    training, task = Gradient(phases=phases, log_every=2, checkpoints=(stop,)), Bowl(jitter=1, seed=3)
    saved = tmp_path / "resume.pt"
    whole, resumed = (Fitting(task=task, model=Line().create(task), resume_file=saved) for _ in range(2))
    expected = training.fit(whole)  # Leaves the file as it was at `stop`.
    np.testing.assert_equal(training.fit(resumed), expected)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_training_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    weights(Gradient(steps=2))
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.cuda
def test_cuda_gives_what_the_cpu_does():
    training = Gradient(steps=3, optimizer=AdamW(lr=0.1))
    assert training.train(Bowl(), Line(), "cuda")[0].layer.weight.item() == pytest.approx(
        weights(training)[0]
    )
