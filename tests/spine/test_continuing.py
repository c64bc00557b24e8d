"""A longer training goes on from a shorter one, to the bits of an unbroken run."""

import io
from pathlib import Path

import numpy as np
import pytest
import torch

import modelsys as ms
from modelsys.registry.states import Unstorable, read_state, write_state
from modelsys.registry.training.gradient import Gradient

PHASES = [{"steps": 4}, {"steps": 9, "task": {"gain": 2}, "optimizer": {"type": "rmsprop"}}]
# What the two trainings share, what the shorter has, and what the longer has.
CASES = {
    "plain": ({}, {"steps": 10}, {"steps": 20}),
    "between logged points": ({"log_every": 4, "evaluate_every": 3}, {"steps": 10}, {"steps": 20}),
    "plateau": ({"schedule": {"type": "plateau", "patience": 2}}, {"steps": 7}, {"steps": 20}),
    "horizon": ({"schedule": {"type": "cosine", "horizon": 20, "warmup": 2}}, {"steps": 9}, {"steps": 20}),
    "horizon left out of the longer": (
        {},
        {"steps": 9, "schedule": {"type": "linear_decay", "horizon": 20}},
        {"steps": 20, "schedule": {"type": "linear_decay"}},
    ),
    "checkpoints": (
        {},
        {"steps": 10, "checkpoints": [0, 3, 4]},
        {"steps": 20, "checkpoints": [0, 4, 10, 15]},
    ),
    "a further phase": ({}, {"steps": 4, "phases": PHASES[:1]}, {"steps": 13, "phases": PHASES}),
    "a phase after plain steps": ({}, {"steps": 4}, {"steps": 13, "phases": PHASES}),
    "a longer phase": (
        {},
        {"steps": 13, "phases": PHASES},
        {"steps": 20, "phases": [PHASES[0], PHASES[1] | {"steps": 16}]},
    ),
}


def updates(lab, training, **options):
    """How many a run made."""
    Path("steps").unlink(missing_ok=True)
    spec = {"task.scratch": str(lab.folder), "training": training} | options.pop("spec", {})
    assert not lab.run(spec, **options).failures
    return len(lab.steps())


@pytest.mark.parametrize("case", CASES)
def test_more_steps_go_on_from_fewer_to_the_same_bits(lab, case):
    shared, shorter, longer = CASES[case]
    assert updates(lab, shared | shorter) + updates(lab, shared | longer) == longer["steps"]
    assert updates(lab, shared | longer, store="straight") == longer["steps"]
    lab.assert_same_results("results", "straight")
    ours, straight = (ms.load_run(store, "toy") for store in ("results", "straight"))
    for step in [None, *longer.get("checkpoints", ())]:
        weights = (run.model_at(step).state_dict() for run in (ours, straight))
        torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert not [*Path("results").rglob("*.pt"), *Path("results").rglob("*.pkl")]


def test_the_longest_prefix_is_used_and_a_damaged_one_is_passed_over(lab, anywhere):
    assert [updates(lab, {"steps": steps}) for steps in (12, 6, 16, 30)] == [12, 6, 4, 14]
    view = lab.store.view("toy")
    state = view.resolver.result(view.submission.keys(0)["training"]).folder + "/state.npz"
    lab.damage(state, lambda content: content[:-1] + b"!")
    assert updates(lab, {"steps": 40}) == 24


@pytest.mark.parametrize(
    ("shorter", "longer", "spec"),
    [
        ({"schedule": {"type": "cosine"}}, {"schedule": {"type": "cosine"}}, {}),
        ({}, {"clip": 0.1}, {}),
        ({}, {"checkpoints": [3]}, {}),
        ({}, {}, {"seed": 1}),
        ({}, {}, {"task.gain": 2}),
    ],
)
def test_a_training_that_began_otherwise_is_no_prefix(lab, shorter, longer, spec):
    updates(lab, {"steps": 10} | shorter)
    assert updates(lab, {"steps": 20} | longer, spec=spec) == 20


def test_edited_code_and_refresh_start_afresh(lab):
    updates(lab, {"steps": 10})
    assert updates(lab, {"steps": 20}, refresh=True) == 20
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 1.0")
    assert updates(lab, {"steps": 30}) == 30


def test_states_can_be_turned_off_or_collected(lab, anywhere, cli):
    updates(lab, {"steps": 10}, spec={"resources.keep_state": False})
    assert not lab.files("state.npz")
    assert updates(lab, {"steps": 20}) == 20
    before = lab.store.tree("toy")
    assert cli("gc").out.startswith("0 ")
    assert "state.npz" in cli("gc", "--states", "--delete").out.replace("\n", "")
    assert not [*lab.files("state.npz"), *lab.store.backend.folders("prefixes")]
    assert lab.store.tree("toy").identical(before)
    assert [updates(lab, {"steps": steps}) for steps in (20, 30)] == [0, 30]


def test_a_subclass_that_may_use_its_length_has_no_shorter_form():
    class Annealed(Gradient):
        pass

    assert Gradient(steps=9).shortened(4).steps == 4
    assert Annealed(steps=9).shortened(4) is None


def test_a_state_comes_back_as_it_was(tmp_path):
    tensors = {0: torch.rand(3, 2).T, 1: torch.rand(2).bfloat16(), 2: torch.tensor(True), 3: torch.ones(0, 2)}
    plain = {"nested": [("tensor", 1.5), None, {"a": 2**70}], "array": np.arange(3), "one": np.float32(2)}
    with (tmp_path / "state.npz").open("wb") as file:
        write_state(file, {"tensors": tensors, "plain": plain})
    state = read_state(tmp_path / "state.npz")
    torch.testing.assert_close(state["tensors"], tensors, rtol=0, atol=0, check_stride=True)
    assert repr(state["plain"]) == repr(plain)
    with pytest.raises(Unstorable, match="object"):
        write_state(io.BytesIO(), {"seen": object()})


def test_frozen_parameters_stay_as_they_were_built(lab, cli):
    lab.run(
        {
            "training": {
                "freeze": ["recurrent", "in*.weight"],
                "checkpoints": [0],
                "optimizer": {"weight_decay": 0.1},
            }
        }
    )
    run = ms.load_run("results", "toy")
    before, after = (dict(run.model_at(step).named_parameters()) for step in (0, None))
    moved = {name for name in before if not torch.equal(before[name], after[name])}
    assert moved == {"readout.weight"}
    for freeze, message in [("[recurent]", "Did you mean 'recurrent"), ("['*']", "every parameter")]:
        refusal = cli("validate", lab.write(f"training:\n  freeze: {freeze}")).err
        assert "toy.yaml:3: training.freeze" in refusal
        assert message in refusal


def test_a_schedule_with_no_end_takes_no_horizon(lab, cli):
    assert "takes no horizon" in cli("validate", lab.write("training.schedule: {horizon: 5}")).err
