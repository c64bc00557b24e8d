import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from modelsys.registry.component import Invalid
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.modcog.dataset import ModCogDataset
from modelsys.registry.tasks.modcog.rendering import CHANNELS, render
from modelsys.registry.tasks.modcog.rules import BATTERIES
from modelsys.registry.tasks.modcog.task import ModCog
from modelsys.registry.tasks.modcog.trials import DECISION, DELAY, FIRST, SECOND


def rng(seed=0):
    return np.random.default_rng(seed)


def solve(name, inputs, epochs):
    """A trial's labels, worked out from its noise-free inputs by the rules as they are told in words."""
    starts = np.cumsum([0, *epochs])
    first, second, decision = (
        inputs[starts[epoch], 1:].reshape(2, 16) for epoch in (FIRST, SECOND, DECISION)
    )
    base = max((base for base in BATTERIES[20] if name.startswith(base)), key=len)
    if base.endswith(("go", "anti")):
        answer = (decision if base.startswith("rt") else first).sum(0).argmax() + 8 * base.endswith("anti")
    elif base.endswith(("1", "2")) or base.startswith("multi"):
        rings = [0, 1] if base.startswith("multi") else [int(base[-1]) - 1]
        bumps = 0.8 * np.exp(-(((np.arange(16) - np.arange(16)[:, None] + 8) % 16 - 8) ** 2) / 2)
        strengths = np.linalg.solve(bumps, (first + second * ("dly" in base))[rings].sum(0))
        if np.ptp(np.sort(strengths)[-2:]) < 1e-3:
            return None  # A tie.
        answer = strengths.argmax()
    else:
        sample, answer = first.sum(0).argmax(), second.sum(0).argmax()
        matches = sample // 8 == answer // 8 if base.endswith("c") else sample == answer
        if matches == base.startswith("dn"):
            return [0] * len(inputs)
    answer += (("intr" in name) - ("intl" in name)) * epochs[DELAY]
    moves = ("seqr" in name) - ("seql" in name)
    return [0] * starts[DECISION] + [1 + (answer + moves * j) % 16 for j in range(epochs[DECISION])]


def test_every_label_follows_from_the_inputs():
    task, which = ModCog(battery=126), np.arange(126).repeat(12)
    trials = task.draw(which, rng())
    steps, solved = render(trials, task.style), 0
    np.testing.assert_array_equal(steps.inputs[:, 0], steps.epoch != DECISION)
    for trial, index in enumerate(which):
        rows = steps.trial == trial
        if expected := solve(task.names[index], steps.inputs[rows], trials.epochs[trial]):
            assert steps.labels[rows].tolist() == expected, task.names[index]
            solved += 1
    assert solved > 0.95 * len(which)


def test_batteries_have_their_sizes_and_no_name_twice():
    assert all(len(set(names)) == len(names) == size for size, names in BATTERIES.items())


@pytest.mark.parametrize(("variant", "classes"), [("corrected", range(1, 17)), ("published", range(16))])
def test_only_the_published_variant_loses_position_15(variant, classes):
    batch = ModCog(tasks=("go",), variant=variant).sample(400, rng())
    assert set(batch["labels"][batch["epoch"] == DECISION].tolist()) == set(classes)


@pytest.mark.parametrize("name", ["dlygointr", "dlydm1intl", "dmcintr"])
def test_corrected_intervals_need_timing_in_every_family(name):
    assert set(ModCog(tasks=(name,)).draw(np.zeros(300, int), rng()).epochs[:, DELAY]) == set(range(12))


def test_corrected_noise_keeps_to_the_rings_while_a_stimulus_is_on():
    task = ModCog(tasks=("dlydm1",))
    trials = task.draw(np.zeros(100, int), rng())
    steps = render(trials, task.style, rng())
    noise, shown = steps.inputs - render(trials, task.style).inputs, np.isin(steps.epoch, (FIRST, SECOND))
    assert noise[shown, 1:].std() == pytest.approx(0.1, abs=0.003)
    assert not noise[~shown].any() and not noise[:, 0].any()


@pytest.mark.parametrize("in_a_row", [1, 3])
def test_a_packed_batch_gives_what_its_sequences_give_alone(in_a_row):
    task = ModCog(battery=20, in_a_row=in_a_row)
    network, batch = RNN(units=12, bias=True).create(task), task.sample(11, rng())
    packed = network.forward_packed(batch["inputs"], batch["sizes"].tolist())
    assert len(batch["trial"].unique()) == 11
    for sequence in range(-(-11 // in_a_row)):
        rows = batch["trial"] // in_a_row == sequence
        torch.testing.assert_close(packed[rows], network(batch["inputs"][rows, None]).output[:, 0])


class Always(torch.nn.Module):
    """Fixates until the go cue, and then gives one class, or else gives it throughout."""

    device = torch.device("cpu")

    def __init__(self, label, waits):
        super().__init__()
        self.label, self.waits = label, waits

    def forward_packed(self, inputs, sizes):
        return torch.eye(17)[torch.where((inputs[:, 0] > 0.5) & self.waits, 0, self.label)]


def test_scores_of_fixed_strategies():
    task = ModCog(test_trials=40)
    fixating = task.evaluate(Always(0, waits=True), rng())
    assert fixating["group"] == ["base", "int", "seq"]
    assert fixating["group_strict"] == pytest.approx([0.1, 2 / 11, 0.1], abs=0.03)
    task = ModCog(tasks=("go", "goseqr"), test_trials=1500)
    patient, hasty = (task.evaluate(Always(3, waits), rng()) for waits in (True, False))
    assert patient["last_step"] == pytest.approx([1 / 16, 1 / 16], abs=0.02)
    assert patient["strict"].tolist() == [patient["last_step"][0], 0]
    assert hasty["last_step"].tolist() == patient["last_step"].tolist() and hasty["mean_strict"] == 0


def test_off_grid_loss_is_least_for_probabilities_that_average_to_the_target():
    task = ModCog(tasks=("dlygo",), off_grid=True)
    batch = task.sample(50, rng())
    logits = torch.zeros(len(batch["labels"]), 17, requires_grad=True)
    network = Always(0, True)
    network.forward_packed = lambda inputs, sizes: logits
    task.loss(network, batch)["loss"].backward()
    wanted, responds = 1 / 17 - logits.grad * len(logits), batch["epoch"] == DECISION
    mean = (wanted[responds, 1:].numpy() @ np.exp(2j * np.pi * np.arange(16) / 16)).round(6)
    missed = np.angle(mean / np.exp(2j * np.pi * batch["target"][responds].numpy() / 16)) * 8 / np.pi
    assert np.abs(missed).max() < 0.005 and (batch["target"][responds] % 1 > 0).all()
    assert wanted[~responds, 0].min() == pytest.approx(1)


def test_dataset_is_seeded_and_its_streams_start_with_a_trial():
    dataset = ModCogDataset(ModCog(seed=3), streams=5, steps=90, batches=3)
    batches = list(DataLoader(dataset, batch_size=None))
    inputs, labels = batches[2]
    assert len(batches) == 3 and inputs.shape == (90, 5, 115) and labels.shape == (90, 5)
    assert torch.equal(inputs, dataset[2][0]) and not torch.equal(inputs, batches[1][0])
    assert not torch.equal(inputs, ModCogDataset(ModCog(seed=4), 5, 90)[2][0])
    assert (inputs[:2, :, 0] == 1).all() and not inputs[:2, :, 1:CHANNELS].any()
    assert (inputs[..., CHANNELS:].sum(-1) == 1).all() and not labels[inputs[..., 0] == 1].any()
    new_trial, new_rule = inputs[..., 0].diff(dim=0) == 1, inputs[..., CHANNELS:].argmax(-1).diff(dim=0) != 0
    assert torch.equal(new_trial, new_rule)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": ("dlygoo",)}, "Did you mean 'dlygo'"),
        ({"tasks": ("dm1intr",)}, "dm1 has none"),
        ({"tasks": ("go", "anti", "go")}, "'go' is listed twice"),
        ({"variant": "published", "off_grid": True}, "corrected variant"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(Invalid, match=message):
        ModCog(**options)
