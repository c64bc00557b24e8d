"""Modules and files in common styles give the right value, or are refused with a remedy that works."""

import numpy as np
import pandas as pd
import pytest
import torch
from own import zoo
from scipy import io
from torch import nn

import modelsys as ms
from modelsys.parts import Dataset, ModCog, TorchModule
from modelsys.registry.tasks.navigation.recording import SpatialRecording
from modelsys.specs.experiment import load_experiments

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(40, 5, 3)).round(3), RNG.integers(2, size=40)
TASK = ModCog(tasks=("go",))


def contents(task):
    return [(each.inputs.tolist(), each.targets.tolist()) for each in task._trials]


@pytest.fixture
def saved(tmp_path):
    def save(options=None, **arrays):
        np.savez(file := tmp_path / f"{len(list(tmp_path.iterdir()))}.npz", **arrays)
        return Dataset(file=file, **options or {})

    return save


def test_trained_trials_are_known_in_any_file(saved):
    trained, order = saved(inputs=X, targets=Y), RNG.permutation(40)
    for rows in (order, np.arange(3, 40)):
        with pytest.raises(ms.Invalid, match="held-out trials were trained on"):
            saved(inputs=X[rows].astype("f"), targets=Y[rows]).check_unseen(trained)
    held = trained.split[1]
    for inputs, targets in ((X, 1 - Y), (X + 1, Y), (X[held], held % 2)):
        saved(inputs=inputs, targets=targets).check_unseen(trained)
    first, second = np.random.default_rng(1).integers(2, size=(2, 300, 8))  # New draws repeat some by chance.
    saved(inputs=second, targets=second[:, 0]).check_unseen(saved(inputs=first, targets=first[:, 0]))


def test_a_mask_is_honoured_once_it_is_named(saved):
    marks = np.tile(np.arange(5) >= 3, (40, 1))
    expected = saved(inputs=X, targets=np.where(marks[..., None], X[..., :2], np.nan))
    items = list(zip(X, X[..., :2], marks[..., None] * 1.0, strict=True))
    for task in (
        Dataset(name=lambda: items),
        Dataset(name=lambda: [dict(zip(("inputs", "targets", "mask"), each, strict=True)) for each in items]),
        saved(inputs=X, targets=X[..., :2], mask=marks),
    ):
        with pytest.raises(ms.Invalid, match="`mask: true`"):
            task.interface()
        np.testing.assert_equal(contents(task.changed(mask=True)), contents(expected))
        assert np.isfinite(task.changed(mask=False)._trials[0].targets).all()
    classes = saved({"mask": "go"}, inputs=X, targets=np.where(marks, Y[:, None], -1), go=marks)
    assert contents(classes)[0][1] == [-100] * 3 + [Y[0]] * 2
    for third in (7, np.ones(5), X[0, :, 0], "left"):
        assert Dataset(name=lambda third=third: [(x, x, third) for x in X]).interface() == ms.Signals(3, 3)


def test_axes_may_come_in_any_order(saved, tmp_path):
    steps = np.tile(Y[:, None], 5)
    for targets, by_time, by_channel in (
        (Y, Y, Y),
        (steps, steps.T, steps),
        (X[..., :2], X[..., :2].swapaxes(0, 1), X[..., :2].mT),
    ):
        expected = contents(saved(inputs=X, targets=targets))
        for axes, inputs, given in (
            (("time", "trial", "channel"), X.swapaxes(0, 1), by_time),
            (("trial", "channel", "time"), X.mT, by_channel),
        ):
            np.testing.assert_equal(contents(saved({"axes": axes}, inputs=inputs, targets=given)), expected)
    trials = [(x[: 3 + n % 3].T, Y[n]) for n, x in enumerate(X)]
    io.savemat(tmp_path / "t.mat", {"trials": np.array(trials, [("inputs", object), ("targets", object)])})
    with pytest.raises(ms.Invalid, match=r"axes: \[trial, channel, time\]"):
        Dataset(file=tmp_path / "t.mat").interface()
    found = contents(Dataset(file=tmp_path / "t.mat", axes=("trial", "channel", "time")))
    assert [(x, y[-1]) for x, y in found] == [(x.T.tolist(), y) for x, y in trials]


def test_a_file_that_contradicts_the_default_order_is_refused(saved):
    turned = X.swapaxes(0, 1)
    for arrays in (
        {"inputs": turned, "targets": np.tile(Y, (5, 1))},
        {"inputs": turned, "targets": turned, "time": np.arange(5) / 10},
        {"inputs": turned, "targets": Y},
        {"inputs": X.mT, "targets": Y, "channels": list("abc")},
    ):
        with pytest.raises(ms.Invalid, match="`axes: "):
            saved(**arrays).interface()


def test_one_hot_targets_are_classes(saved):
    expected, rows = contents(saved(inputs=X, targets=Y)), np.eye(2, dtype=int)[Y]
    assert contents(saved(inputs=X, targets=rows)) == expected
    assert contents(saved({"objective": "classes"}, inputs=X, targets=rows * 1.0)) == expected
    assert not saved(inputs=X, targets=rows * 1.0).has_classes
    with pytest.raises(ms.Invalid, match="could be one-hot"):
        saved(inputs=X[:, :2], targets=rows).interface()


def test_a_long_table_is_split_by_trials(saved, tmp_path):
    trial, step = np.indices((40, 5)).reshape(2, -1)
    table = pd.DataFrame(X.reshape(-1, 3), columns=list("abc")).assign(
        trial=trial, step=step, choice=Y[trial]
    )
    table.sort_values(["step", "trial"], ascending=[False, True]).to_csv(file := tmp_path / "long.csv")
    task = Dataset(file=file, targets="choice")
    with pytest.raises(ms.Invalid, match="`trial_column: trial`"):
        task.changed(inputs=("a", "b")).interface()
    assert contents(task.changed(trial_column="trial")) == contents(saved(inputs=X, targets=Y))
    assert len(contents(task.changed(trial_column=("trial", "step")))) == 200


@pytest.mark.parametrize(
    ("x", "y", "scale"), [("x_cm", "y_cm", 0.01), ("X (mm)", "Y (mm)", 0.001), ("x_m", "y_m", 1)]
)
def test_positions_are_in_the_unit_that_their_columns_name(tmp_path, x, y, scale):
    metres = RNG.random((30, 2))
    np.save(tmp_path / "cells.npy", np.ones((30, 3)))
    table = pd.DataFrame({"t": range(30), y: metres[:, 1] / scale, x: metres[:, 0] / scale})
    table.to_csv(file := tmp_path / "path.csv")
    task = SpatialRecording(file=tmp_path / "cells.npy", positions=file)
    for each in (task, task.pinned(), task.changed(position_scale=scale)):
        np.testing.assert_allclose(each.samples()[0], metres)
    assert task.pinned().position_scale == (None if scale == 1 else scale)
    for names in (["t", "y_px", "x_px"], ["t", "y", "x"]):
        (table * 100).set_axis(names, axis=1).to_csv(file)
        with pytest.raises(ms.Invalid, match="position_scale"):
            task.samples()


class Keeps(zoo.Packaged):
    kept = None

    def forward(self, x):
        is_fitting = self.kept is not None and self.kept.shape[1] == x.shape[1]
        output, self.kept = super().forward(x, self.kept if is_fitting else None)
        return output


class Counts(zoo.Packaged):
    calls = 0

    def forward(self, x):
        self.calls, self.saved = self.calls + 1, self.units(x + torch.randn_like(x))
        return self.out(self.saved)


class Last(zoo.Packaged):
    def forward(self, x):
        return self.out(self.units(x)[-1])


class Reversed(zoo.Packaged):
    def forward(self, x):
        return self.units(x), super().forward(x)[0]


class Soft(zoo.Packaged):
    def forward(self, x):
        return super().forward(x)[0].softmax(-1)


class Mapped(zoo.Packaged):
    def forward(self, x):
        output, state = super().forward(x)
        return {"state": state, "logits": output}


class Needy(zoo.Packaged):
    def forward(self, x, hidden):
        return super().forward(x, hidden)


class Started(Needy):
    def init_hidden(self, batch):
        return torch.zeros(1, batch, zoo.WIDTH)


class TwoCells(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.second, self.out = nn.GRUCell(inputs, 4), nn.GRUCell(4, 4), nn.Linear(4, outputs)

    def forward(self, x):
        first, steps = None, [None]
        for now in x:
            first = self.first(now, first)
            steps.append(self.second(first, steps[-1]))
        return self.out(torch.stack(steps[1:]))


class Voltage(zoo.Continuous):
    feeds_rates = False

    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.act = nn.Tanh()

    def forward(self, x):
        voltage, rates = torch.zeros(x.shape[1], zoo.WIDTH), [torch.zeros(x.shape[1], zoo.WIDTH)]
        for now in x:
            voltage = self.recur(rates[-1] if self.feeds_rates else voltage.tanh()) + self.feed(now)
            rates.append(self.act(voltage))
        return self.out(torch.stack(rates[1:]))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (Keeps, "one pass of .* changes the outputs of the next"),
        (Last, "readout to every step"),
        (Reversed, r"return super\(\).forward\(x\)\[1\]"),
        (Needy, r"forward\(self, x, hidden=None\)"),
        (Soft, "takes logits"),
    ],
)
def test_a_module_is_refused_with_its_own_remedy(name, message):
    with pytest.raises(ms.Invalid, match=message):
        TorchModule(name=name).check(TASK)


def test_counters_and_noise_pass_and_so_do_probabilities_in_regression(saved):
    TorchModule(name=Counts).check(TASK)
    TorchModule(name=Soft).check(saved(inputs=X, targets=X))
    with pytest.raises(ms.Invalid, match="takes logits"):
        TorchModule(name=Soft).check(saved(inputs=X, targets=Y))


@pytest.mark.parametrize("name", [Mapped, Started])
def test_mappings_and_init_hidden_are_understood(name):
    model, x = TorchModule(name=name), torch.randn(4, 2, 34, generator=torch.Generator().manual_seed(0))
    model.check(TASK)
    network = model.create(TASK)
    assert network(x).output.equal(zoo.Packaged.forward(network.module, x)[0])
    assert model.site_named(None) == "rnn" and (network.state_size is None) == (name is Mapped)
    with network.editing({"output": torch.zeros_like}):
        assert not network(x).output.any()


def test_two_cells_have_no_default_and_a_lesion_names_what_is_missing():
    (model := TorchModule(name=TwoCells)).check(TASK)
    with pytest.raises(ms.Invalid, match=r"name a `site`.*first, second.*nn\.Identity"):
        model.site_named(None)
    (model := TorchModule(name=Voltage)).check(TASK)
    with pytest.raises(ms.Invalid, match="next step does not use what 'act' returns"):
        model.check_editable("act")
    (model := TorchModule(name=type("Mended", (Voltage,), {"feeds_rates": True}))).check(TASK)
    model.check_editable("act")


def test_a_faulty_module_is_reported_once(lab):
    (lab.folder / "narrow.py").write_text("from torch import nn\ndef narrow(i, o): return nn.Linear(i, 3)\n")
    spec = {
        "plugins": ["narrow.py"],
        "task": {"type": "mod_cog", "tasks": ["go"]},
        "model": {"type": "torch_module", "name": "narrow"},
        "analyses": {"a": {"type": "activity"}, "d": {"type": "dimensionality"}},
    }
    with pytest.raises(ms.ModelsysError) as raised:
        load_experiments(spec)
    assert str(raised.value).count("must give outputs") == 1
