"""Every shipped spec runs to the end once it is shrunk, and keeps each tensor on the right device."""

from contextlib import ExitStack

import attrs
import numpy as np
import pytest
import torch
from downloads import download_marks
from second_device import DEVICE, SecondDevice

from modelsys.engine.compute import Computation
from modelsys.engine.plan import make_plan
from modelsys.engine.worker import Launch, do_job
from modelsys.specs.experiment import load_experiments
from modelsys.specs.source import shipped
from modelsys.specs.stages import TrainingStage
from modelsys.storage.backends.folder import Folder
from modelsys.storage.resolver import Resolver
from modelsys.storage.stages import StageStore

# The most that a parameter of this name may be, in any component.
LIMITS = {
    **{"units": 16, "batch_size": 4, "trials": 40, "bins": 12, "rounds": 2, "points": 200, "sweeps": 2},
    **{"test_trials": 60, "test_streams": 6, "test_prompts": 6, "test_pairs": 8, "test_chains": 4},
    **{"documents": 40, "prompts": 4, "pairs": 4, "samples": 20, "cases": 4, "starts": 2, "iterations": 3},
    **{"edits": 2, "evaluations": 2, "corpus_tokens": 2000, "shuffles": 2, "entities": 12, "prose_tokens": 8},
    **{"start": 0, "window": 50, "repeats": 1, "canaries": 2, "draws": 1, "per_class": 1, "most": 4},
    "walkers": 2,
}
OF_A_TYPE = {
    "mod_cog": {"test_trials": 1},
    "task_clusters": {"trials": 2},
    "cycle_edits": {"corpus_tokens": 32, "edits": 1, "distances": [1, 2]},
    "cycle_values": {"distances": [1, 2]},
    "canaries": {"window": 1},
    "text_canaries": {"window": 1},
}


def shrunk(value, renumbered, limit=None):
    """A component's description with small sizes. `renumbered` maps each training step to a small one."""
    if isinstance(value, list):
        return [shrunk(each, renumbered, limit) for each in value]
    if not isinstance(value, dict):
        return min(value, limit) if limit is not None and type(value) is int else value
    small = {name: shrunk(each, renumbered, LIMITS.get(name)) for name, each in value.items()}
    if value.get("type") == "gradient":
        kept = [renumbered[step] for step in value["checkpoints"]]
        small |= {"checkpoints": kept, "steps": max([2, *kept])}
    if type(value.get("reference")) is int:
        small["reference"] = renumbered[value["reference"]]
    return small | OF_A_TYPE.get(value.get("type"), {})


def shrunk_stage(stage, renumbered):
    parts = {name: shrunk(getattr(stage, name), renumbered) for name in ("component", "task", "architecture")}
    if isinstance(stage, TrainingStage):
        return attrs.evolve(stage, **parts, checkpoints=[renumbered[step] for step in stage.checkpoints])
    subjects = [attrs.evolve(each, task=shrunk(each.task, renumbered)) for each in stage.subjects]
    return attrs.evolve(stage, **parts, subjects=subjects, at=[renumbered[step] for step in stage.at])


def covering_keys(submission):
    """The stages of some runs which, between them, have every case of the sweep and one of each number."""
    seen, keys = set(), set()
    for run in range(len(submission.positions)):
        labels = submission.labels(run).items()
        cases = {None, *((axis, label) for axis, label in labels if isinstance(label, str))}
        if not cases <= seen:
            seen |= cases
            keys.update(submission.keys(run).values())
    return keys


def shipped_specs():
    for name, file in shipped().items():
        yield pytest.param(name, marks=download_marks(file))


@pytest.mark.parametrize("device", ["stand-in", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", list(shipped_specs()))
@pytest.mark.system
def test_shipped_spec_runs_shrunk(name, device, tmp_path, monkeypatch):
    monkeypatch.setattr(Computation, "device", device if device == "cuda" else str(DEVICE))
    (experiment,) = load_experiments(name)
    kept = (
        each.checkpoints if isinstance(each, TrainingStage) else each.at
        for each in experiment.stages.values()
    )
    steps = sorted({0}.union(*kept))
    renumbered, wanted = {step: rank for rank, step in enumerate(steps)}, covering_keys(experiment.submission)
    stages = {
        key: shrunk_stage(stage, renumbered) for key, stage in experiment.stages.items() if key in wanted
    }
    stored = StageStore(Folder(tmp_path))
    plan = make_plan([attrs.evolve(experiment, stages=stages)], stored)
    # A tensor that is made on the default device holds no values, so it cannot go unnoticed.
    with ExitStack() as modes:
        for mode in [torch.device("meta"), SecondDevice()] if device == "stand-in" else []:
            modes.enter_context(mode)
        for job in plan.jobs():
            do_job(job, stored, Launch())
    resolver = Resolver(stored, plan.reads)
    for key, stage in stages.items():
        assert resolver.result(key), f"{stage.name}: {resolver.failure(key)['traceback']}"


@pytest.mark.parametrize(
    "fault",
    [
        lambda away: away + torch.ones(2),
        lambda away: away.sin()[1:].numpy(),
        lambda away: torch.cat([away.cpu(), away]),
        lambda away: torch.nn.Linear(2, 2).to(DEVICE)(torch.ones(2)),
        lambda away: torch.ones(2)[away.long()],
    ],
)
def test_the_stand_in_refuses_what_cuda_would(fault):
    with SecondDevice():
        away = torch.ones(2).to(DEVICE)
        assert np.array_equal((away + torch.ones(2, device=away.device)).cpu().numpy(), [2, 2])
        with pytest.raises((RuntimeError, TypeError), match=r"two devices|back to the CPU"):
            fault(away)
