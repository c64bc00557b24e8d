"""Which path a training takes, that both learn alike, and that the store's laws hold on the native one."""

import json
import subprocess
import sys

import attrs
import numpy as np
import pytest
import torch
import xarray as xr
from torch import nn

import modelsys as ms
from modelsys.parts import (
    RNN,
    ContextFeatures,
    Gradient,
    KnowledgeRings,
    ModCog,
    PathIntegration,
    RingEdits,
    Transformer,
)
from modelsys.registry.models.connectivity import Local
from modelsys.registry.models.language.transformer import Block
from modelsys.registry.native import choice
from modelsys.registry.native.agreement import Disagreement
from modelsys.registry.native.choice import without_native
from modelsys.registry.native.library import Library, Unavailable
from modelsys.registry.tasks.navigation.readouts import Cartesian, Polar
from modelsys.registry.training.optimizers import SGD, AdamW
from modelsys.registry.training.progress import Diverged
from modelsys.registry.training.soap import SOAP

pytestmark = pytest.mark.usefixtures("native")


@attrs.frozen(kw_only=True)
class Counting(ms.LanguageTask):
    context: int = 6

    def interface(self):
        return ms.Tokens(9, self.context)

    def sample(self, size, rng):
        return ms.document_batch((rng.integers(9, size=(size, 1)) + np.arange(self.context + 1)) % 9)


class OwnLoss(Counting):
    def loss(self, network, batch):
        return {"loss": network(batch["tokens"][:, :-1]).logsumexp(-1).square().mean()}


class OwnTransformer(Transformer):
    pass


SMALL, CELL, WALKS = Transformer(width=16), RNN(units=16), PathIntegration(steps=8, readout=Cartesian())
SHORT = Gradient(steps=6, batch_size=16, log_every=1)
SPECS = {
    "transformer": "task: {type: compositions}\nmodel: {type: transformer, width: 16}\n",
    "masked": "task: {type: mod_cog}\n"
    "model: {type: rnn, units: 64, noise: 0.1, connectivity: {type: local, radius: 1}}\n",
}


@pytest.fixture
def calls(monkeypatch):
    """The names of the C functions that have been called."""
    names, call = [], Library.call
    monkeypatch.setattr(
        Library, "call", lambda self, name, *rest: names.append(name) or call(self, name, *rest)
    )
    return names


def run(folder, parts, steps, more="", **options):
    training = f"training: {{steps: {steps}, batch_size: 16, clip: 1, log_every: 2}}\n"
    (spec := folder.parent / "spec.yaml").write_text(SPECS[parts] + training + more)
    summary = ms.run(spec, store=folder, executor="local", progress=False, **options)
    assert not summary.failures
    return summary


def curves(folder):
    return ms.open_store(folder).load("spec", "training")


def results(folder):
    records = [file for file in folder.glob("**/*.json") if '"setting"' in file.read_text()]
    return [json.loads(file.read_text()) for file in records]


@pytest.mark.parametrize(
    ("task", "model", "changes"),
    [
        (Counting(), SMALL, {"optimizer": AdamW(weight_decay=0.1), "clip": 0.5, "accumulate": 2}),
        (Counting(), SMALL, {"optimizer": SGD(lr=0.1, momentum=0.9), "clip": 0.5}),
        (OwnLoss(), SMALL, {}),
        (ModCog(), RNN(units=64, connectivity=Local(radius=1), noise=0.1), {"evaluate_every": 6}),
        (ModCog(off_grid=True, in_a_row=2), RNN(units=20, rank=2, time_constant=3), {}),
        (PathIntegration(steps=8), RNN(units=16, recurrent_penalty=0.01), {}),
        (WALKS.changed(readout=Polar()), CELL, {}),
        (WALKS.changed(capacity=0.1), CELL, {}),
    ],
)
def test_both_paths_learn_alike(task, model, changes, calls):
    training = SHORT.changed(**changes)
    with without_native():
        expected = training.train(task, model)[1]
    assert not calls
    found = training.train(task, model)[1]
    assert len([name for name in calls if name != "adam"]) >= training.steps
    xr.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("task", "model", "changes", "where", "reason"),
    [
        (Counting(), Transformer(width=256), {}, {}, "wider than"),
        (Counting(context=500), SMALL, {}, {}, "documents of over"),
        (Counting(context=100), Transformer(width=128), {"batch_size": 1}, {}, "batches of 1"),
        (Counting(context=100), Transformer(width=128), {}, {"threads": 16}, "16 threads"),
        (Counting(), OwnTransformer(width=16), {}, {}, "subclass"),
        (Counting(), SMALL, {}, {"device": "cuda"}, "GPU"),
        (Counting(), SMALL, {"precision": "bfloat16"}, {}, "float32"),
        (Counting(), SMALL, {"freeze": ("embedding",)}, {}, "frozen"),
        (WALKS, RNN(units=1024), {}, {}, "of this size"),
        (WALKS, CELL.changed(cell="gru"), {}, {}, "gated"),
        (WALKS, CELL.changed(readout_dropout=0.1), {}, {}, "dropout"),
    ],
)
def test_what_is_left_to_torch_and_why(task, model, changes, where, reason):
    path = SHORT.changed(**changes).path(task, model, **where)
    assert path.name == "torch" and reason in path.reason


def double(*args):
    return 2 * args[-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.keep_edited("block0.mlp_output", double),
        lambda network: network.blocks[0].mlp_out.register_forward_hook(double),
        lambda network: network.readout.register_forward_hook(double),
        lambda network: network.blocks[1].register_forward_hook(double),
        lambda network: setattr(network.blocks[0], "activation", torch.tanh),
        lambda network: setattr(network.blocks[0], "qkv", nn.Sequential(network.blocks[0].qkv, nn.Tanh())),
        lambda network: nn.utils.parametrizations.weight_norm(network.blocks[0].qkv),
        lambda network: network.embedding.weight.register_hook(torch.neg),
        lambda network: network.blocks[0].requires_grad_(False),
        lambda network: network.blocks.pop(1),
    ],
)
def test_a_network_that_was_changed_after_it_was_built_trains_as_changed(change):
    def losses():
        change(network := SMALL.create(Counting()))
        return SHORT.changed(optimizer=AdamW(lr=0.02)).fit(ms.Fitting(task=Counting(), model=network))["loss"]

    with without_native():
        expected = losses()
    np.testing.assert_allclose(losses(), expected, rtol=1e-4)


def test_a_hook_on_a_recurrent_readout_acts_on_the_native_states(calls):
    def losses():
        (network := CELL.create(WALKS)).readout.register_forward_hook(double)
        return SHORT.fit(ms.Fitting(task=WALKS, model=network))["loss"]

    with without_native():
        expected = losses()
    np.testing.assert_allclose(losses(), expected, rtol=1e-4)
    assert "recurrent" in calls


def test_a_loss_may_hook_the_gradient_of_the_states(calls):
    class Reversed(ContextFeatures):
        def sample(self, size, rng):
            batch = super().sample(size, rng)
            return batch | {"inputs": batch["inputs"].repeat(20, 1, 1)}

        def loss(self, network, batch):
            trace = network(batch["inputs"])
            trace.hidden.register_hook(torch.neg)
            return {"loss": (trace.output - batch["targets"]).square().mean()}

    with without_native():
        expected = SHORT.train(Reversed(), CELL)[1]
    xr.testing.assert_allclose(SHORT.train(Reversed(), CELL)[1], expected, rtol=1e-4)
    assert "recurrent" in calls


def test_evaluations_and_the_answers_after_edits_are_native(calls):
    SHORT.changed(steps=1).train(ModCog(), CELL)
    unevaluated = len(calls)
    SHORT.changed(steps=1, evaluate_every=1).train(ModCog(), CELL)
    assert len(calls) > 2 * unevaluated
    task = KnowledgeRings(entities=12, reach=2, context=5, test_compositions=12)
    edits = RingEdits(distances=(0,), edits=2, corpus_tokens=256)
    edits(ms.Run(task=task, model=SMALL.create(task).eval(), architecture=SMALL))
    assert calls.count("transformer") >= 4


@pytest.mark.parametrize("task", [Counting(), OwnLoss()])
def test_a_training_fails_if_its_first_update_is_not_torchs(task, monkeypatch):
    monkeypatch.setattr(Block, "_attend", lambda *args, attend=Block._attend: 1.01 * attend(*args))
    with pytest.raises(Disagreement, match="native: false"):
        SHORT.train(task, SMALL)


def test_a_network_that_has_learnt_its_task_to_the_last_bit_passes_that_check():
    optimizer = AdamW(lr=0.03, betas=(0.9, 0.9), eps=1e-12)
    training, network = SHORT.changed(steps=150, optimizer=optimizer), SMALL.create(Counting())
    losses = [training.fit(ms.Fitting(task=Counting(), model=network))["loss"][0] for _ in range(4)]
    assert min(losses) < 1e-5


@pytest.mark.parametrize(("task", "model"), [(Counting(), SMALL), (ModCog(), CELL), (WALKS, CELL)])
def test_a_loss_that_is_not_finite_ends_the_training(task, model):
    with pytest.raises(Diverged):
        SHORT.changed(optimizer=SGD(lr=1e30)).train(task, model)


def test_a_chaotic_network_passes_that_check():
    task, model = WALKS.changed(steps=200), RNN(units=32, activation="tanh")
    network = model.create(task)
    network.recurrent.weight.data *= 2.5
    assert np.isfinite(SHORT.changed(steps=1).fit(ms.Fitting(task=task, model=network))["final_loss"])


def test_a_plug_in_that_patches_the_model_trains_by_torch(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(Block, "note", None, raising=False)
    (tmp_path / "patch.py").write_text(
        "from modelsys.registry.models.language.transformer import Block\nBlock.note = 1\n"
    )
    (spec := tmp_path / "spec.yaml").write_text(SPECS["transformer"] + "plugins: [patch.py]")
    assert "torch, because a plug-in" in cli("run", spec, "--dry-run", "--store", tmp_path / "store").out


@pytest.mark.parametrize("parts", SPECS)
def test_a_continued_training_among_others_has_the_bits_of_an_unbroken_one_alone(parts, tmp_path, calls):
    run(tmp_path / "alone", parts, 9, "sweep: {seed: [1]}")
    run(tmp_path / "continued", parts, 5, "sweep: {seed: [0, 1]}")
    calls.clear()
    run(tmp_path / "continued", parts, 9, "sweep: {seed: [0, 1]}")
    assert calls.count("adam") == 2 * 4
    xr.testing.assert_equal(curves(tmp_path / "continued").sel(seed=[1]), curves(tmp_path / "alone"))


@pytest.mark.parametrize("optimizer", [AdamW(), SOAP()])
def test_checkpoints_and_evaluations_change_no_bit(optimizer):
    training, task = SHORT.changed(optimizer=optimizer, clip=0.1), WALKS
    plain, watched = (
        each.train(task, CELL)[0].state_dict()
        for each in (training, training.changed(checkpoints=(0, 2), evaluate_every=3))
    )
    torch.testing.assert_close(plain, watched, rtol=0, atol=0)


@pytest.mark.parametrize("paths", [("true", "false"), ("false", "true")])
def test_the_other_paths_result_is_kept_and_its_state_is_not_continued(paths, tmp_path):
    first, second = (f"resources: {{native: {each}}}" for each in paths)
    run(tmp_path / "used", "transformer", 5, first)
    assert run(tmp_path / "used", "transformer", 5, second).trained == 0
    for store in ("used", "empty"):
        run(tmp_path / store, "transformer", 9, second)
    xr.testing.assert_equal(curves(tmp_path / "used"), curves(tmp_path / "empty"))


def test_the_other_paths_resume_file_is_passed_over(tmp_path):
    def losses(training, **more):
        return training.fit(ms.Fitting(task=Counting(), model=SMALL.create(Counting()), **more))["loss"]

    with without_native():
        losses(
            SHORT.changed(steps=3, optimizer=AdamW(lr=0.1)), resume_file=tmp_path / "resume", resume_seconds=0
        )
    np.testing.assert_array_equal(losses(SHORT, resume_file=tmp_path / "resume"), losses(SHORT))


def test_the_path_is_recorded_and_a_mixture_is_pointed_out(tmp_path, native):
    run(store := tmp_path / "store", "transformer", 2, "sweep: {seed: [0]}\nresources: {native: false}")
    run(store, "transformer", 2, "sweep: {seed: [0, 1]}")
    assert {each["setting"]["path"] for each in results(store)} == {"torch", f"native ({native.build})"}
    with pytest.warns(UserWarning, match="results mix paths"):
        curves(store)


def test_a_dry_run_names_each_path_and_a_sweep_across_the_rule_is_no_mixture(tmp_path, cli, native, recwarn):
    run(store := tmp_path / "store", "transformer", 1, "sweep: {model.width: [16, 160]}")
    curves(store)
    assert not [each for each in recwarn if "mix" in str(each.message)]
    command = "run", tmp_path / "spec.yaml", "--dry-run", "--store", store
    paths = json.loads(cli(*command, "--json").out)["paths"]
    assert [(each["path"], each["runs"]) for each in paths] == [(f"native ({native.build})", 1), ("torch", 1)]
    assert (
        "torch, because `resources.native` is false" in cli(*command, "--set", "resources.native=false").out
    )


def test_without_the_library_a_run_trains_and_says_what_it_misses(tmp_path, cli, monkeypatch, calls):
    def missing(*_):
        raise Unavailable("the native library is not built")

    monkeypatch.setattr(choice, "load", missing)
    monkeypatch.setattr("modelsys.engine.paths.load", missing)
    (spec := tmp_path / "spec.yaml").write_text(SPECS["transformer"] + "training: {steps: 2}")
    done = cli("run", spec, "--store", tmp_path / "store")
    assert (done.status, calls) == (0, []) and "is not built" in done.err


@pytest.mark.system
def test_no_shipped_optimizer_imports_torchs_compiler():
    script = """
import sys
from modelsys import parts as p
for rule in (p.SGD, p.Adam, p.AdamW, p.RMSprop, p.SOAP):
    p.Gradient(steps=2, clip=1, optimizer=rule()).train(p.PathIntegration(), p.RNN(units=4, cell="gru"))
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
