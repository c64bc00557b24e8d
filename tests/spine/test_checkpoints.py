"""Comparing checkpoints, and what one more of them costs."""

import numpy as np
import pytest
import xarray as xr
from spine.lab import counts

import modelsys as ms
from modelsys.parts import linear_cka
from modelsys.registry.streams import stream

COUNTER = """
import modelsys as ms

@ms.register("kept_steps")
class KeptSteps(ms.Analysis):
    outputs = {"kept": ms.Variable("checkpoints")}

    def measure(self, run):
        return {"kept": len(run.checkpoints)}
"""


def test_a_comparison_runs_along_training_and_its_pairs_can_be_chosen(lab):
    stages = {
        "drift": {"type": "cka", "over": ["step"]},
        "both": {"type": "cka", "over": ["seed", "step"], "at": [0, 20]},
    }
    claim = {
        "says": "It moves.",
        "value": {"of": "drift.cka", "where": {"first_step": 0, "second_step": 20}},
        "expect": {"below": 1},
    }
    spec = {
        "training.checkpoints": [0, 5, 20],
        "analyses": stages,
        "sweep": {"seed": [0, 1]},
        "claims": {"moves": claim},
    }
    assert counts(lab.run(spec)) == (2, 5, 0)
    run, seed = ms.load_run("results", "toy", seed=1), stream(1, "analysis", "cka").integers(2**63)
    seen = [
        run.task.observe(run.model_at(step), "hidden", 512, np.random.default_rng(seed)).activity
        for step in (0, 5)
    ]
    pair = lab.store.load("toy", "drift", ["cka"], where={"seed": 1, "first_step": 0, "second_step": 5})
    assert pair["cka"].item() == pytest.approx(linear_cka(*seen)) and pair["cka"].item() < 1
    both = lab.store.view("toy").table("both.cka", {"same_step": True, "same_seed": False})
    assert sorted(both["first_step"]) == [0, 0, 20, 20]


def test_another_checkpoint_or_logging_interval_analyses_only_what_it_changes(lab):
    (lab.folder / "counter.py").write_text(COUNTER)
    stages = {
        "early": {"type": "performance", "at": [5]},
        "silenced": {
            "type": "performance",
            "under": [{"type": "silence", "units": {"of": "score.weight", "highest": 0.5}}],
        },
        "alike": {"type": "cka", "over": ["seed"]},
        "weights": {"type": "weights"},
        "kept": {"type": "kept_steps"},
    }
    spec = {"plugins": ["toy_parts.py", "counter.py"], "analyses": stages, "sweep": {"seed": [0, 1]}}
    assert counts(lab.run(spec | {"training.checkpoints": [5]})) == (2, 11, 0)
    changed = spec | {"training.checkpoints": [5, 10], "training.log_every": 5}
    assert counts(lab.run(changed)) == (2, 2, 0)
    assert (lab.store.load("toy", "kept")["kept"] == 2).all()
    lab.run(changed, store="empty")
    for stage in [*stages, "score"]:
        xr.testing.assert_equal(*(ms.open_store(each).load("toy", stage) for each in ("results", "empty")))
    assert counts(lab.run(changed | {"training.optimizer.lr": 0.02})) == (2, 11, 0)
    assert counts(lab.run(changed | {"training.log_every": 4}, refresh=True)) == (2, 11, 0)
