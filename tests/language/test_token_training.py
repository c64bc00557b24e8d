"""Full batches, spaced steps, and what a training reports of its size."""

import numpy as np
import pytest
import torch
import xarray as xr

import modelsys as ms
from modelsys.parts import (
    RNN,
    SGD,
    Dataset,
    Gradient,
    LearningSpeed,
    ModularArithmetic,
    PathIntegration,
    TokenTable,
    Transformer,
)
from modelsys.registry.component import Invalid
from modelsys.registry.training import gradient

SPEC = {
    "name": "sums",
    "task": {"type": "modular_arithmetic", "modulus": 5},
    "model": {"type": "transformer", "layers": 1, "width": 8},
    "training": {"steps": 10, "batch_size": "all", "evaluate_at": [0, 3, 6]},
}
SUMS, SMALL = ModularArithmetic(modulus=5), Transformer(layers=1, width=8)


def run(store="results", **changes):
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    summary = ms.run(SPEC, set=changes, store=store, executor="local", progress=False)
    assert not summary.failures, summary.failures
    return summary, ms.open_store(store).load("sums", "training")


def test_a_full_batch_takes_the_gradient_of_every_training_row():
    trained, results = Gradient(steps=1, batch_size="all", optimizer=SGD(lr=1.0)).train(SUMS, SMALL)
    network, rows = SMALL.create(SUMS), torch.from_numpy(SUMS.rows.tokens[SUMS.sides["train"]]).long()
    torch.nn.functional.cross_entropy(network(rows[:, :3])[:, -1], rows[:, 3]).backward()
    for before, after in zip(network.parameters(), trained.parameters(), strict=True):
        torch.testing.assert_close(after, before - before.grad)
    assert results["trials_per_update"] == 20


def test_a_full_batch_of_a_dataset(tmp_path):
    np.savez(tmp_path / "trials.npz", inputs=np.ones((15, 3, 2)), targets=np.arange(15) % 2)
    _, results = Gradient(steps=2, batch_size="all").train(
        Dataset(file=tmp_path / "trials.npz"), RNN(units=3)
    )
    assert results["trials_per_update"] == 12 and "tokens" not in results


def test_a_full_batch_needs_a_fixed_set():
    with pytest.raises(Invalid, match="no fixed set"):
        Gradient(batch_size="all").check(PathIntegration(), RNN())
    with pytest.raises(Invalid, match="accumulate"):
        Gradient(batch_size="all", accumulate=2)


def test_trials_are_counted_even_if_a_task_ignores_the_batch_size():
    class Whole(ms.LanguageTask):
        def interface(self):
            return ms.Tokens(6, 3)

        def sample(self, size, rng):
            return ms.document_batch(SUMS.rows.tokens)

    results = Gradient(steps=2, accumulate=3).train(Whole(), SMALL)[1]
    assert (results["trials_per_update"], results["tokens"]) == (75, 2 * 75 * 3)


def test_parameters_tokens_and_flops(tmp_path):
    np.save(tmp_path / "rows.npy", [[1, 2, 3, 0], [0, 4, -1, -1]])
    task, block = TokenTable(file=tmp_path / "rows.npy", held_out=0), 12 * 8**2 + 3 * 8
    results = Gradient(steps=3, batch_size="all").train(task, SMALL)[1]
    assert results["parameters"] == results["trained_parameters"] == (size := block + (5 + 3) * 8)
    assert results["non_embedding_parameters"] == block
    assert (results["tokens"], results["flops"]) == (3 * 4, 6 * size * 12)
    results = Gradient(steps=3, batch_size="all", freeze=("embedding",)).train(task, SMALL)[1]
    assert results["flops"] == (6 * size - 2 * 40) * 12


def test_spaced_steps_are_the_list_that_they_stand_for(lab):
    spaced = {"logspace": [1, 1e1, 7], "values": [0]}
    _, results = run(training__checkpoints=spaced, training__evaluate_at={"logspace": [1, 8, 4]})
    assert results["evaluation_step"].values.tolist() == [1, 2, 4, 8, 10]
    summary, _ = run(
        training__checkpoints=[0, 1, 2, 3, 5, 7, 10],
        training__evaluate_at=[1, 2, 4, 8],
        analyses={"along": {"type": "performance", "at": {"range": [1, 4]}}},
    )
    assert (summary.trained, summary.analysed) == (0, 1)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"logspace": [0, 10, 3]}, "positive end values"),
        ({"logspace": [1, 100, 3]}, "100 is past step 10"),
        ({"logspace": [1, 10, 1e9]}, "limit"),
        ({"logspace": [1, 10, 3], "vales": [0]}, "Did you mean 'values'"),
    ],
)
def test_faulty_spacing_is_refused(lab, steps, message):
    with pytest.raises(ms.ModelsysError, match=message):
        run(training__evaluate_at=steps)


@pytest.mark.parametrize(("steps", "listed"), [(3, [0, 3]), (5, [0, 3])])
def test_going_on_gives_the_same_evaluations_and_counts(lab, monkeypatch, steps, listed):
    _, whole = run("whole")
    run(training__steps=steps, training__evaluate_at=listed)
    updates, update = [], Gradient._update
    monkeypatch.setattr(Gradient, "_update", lambda *given: updates.append(update(*given)))
    xr.testing.assert_identical(run()[1], whole)
    assert len(updates) == 10 - steps


def test_a_training_that_was_stored_without_its_size_is_kept_and_loads(lab, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(gradient, "costs", lambda *_: {})
        run(sweep={"seed": [0]})
    summary, results = run(sweep={"seed": [0, 1]})
    assert summary.trained == 1
    assert results["parameters"].isnull().values.tolist() == [True, False]
    assert results["final_loss"].notnull().all()


def test_the_delay_from_fitting_to_generalising():
    curves = xr.Dataset(
        {
            "train": ("evaluation_step", [0, 1, 1, 1]),
            "test": ("evaluation_step", [0, 0, 0, 1]),
            "trials_per_update": 2,
        },
        {"evaluation_step": [0, 10, 100, 200]},
    )
    speed = LearningSpeed(metric="test", after="train", threshold=0.5)
    found = speed(ms.Run(results={"training": curves}))
    assert [found[name] for name in ("earlier_updates", "delay", "delay_ratio")] == [5, 145, 30]
    assert np.isnan(speed(ms.Run(results={"training": curves.isel(evaluation_step=[0, 1, 2])}))["delay"])
