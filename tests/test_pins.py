"""No shipped component's results change unless its `version` rises. CONTRIBUTING.md has the routine."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pinning import FOLDER, cases, changed, measure, read_pins, refusal, write_pins
from safetensors.numpy import load_file, save_file
from tiny_models import fact, numbered_words, save_tiny, write_lines

from modelsys.registry.component import catalogue, is_shipped
from modelsys.registry.native.choice import unless, without_native
from modelsys.registry.tasks.navigation.path_integration import PathIntegration

SUBJECTS = sorted(file.stem for file in FOLDER.glob("*.yaml"))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The folder of files that cases may name."""
    folder, rng = tmp_path_factory.mktemp("pins"), np.random.default_rng(0)
    kinds = np.arange(30) % 3
    tables = {"binary": rng.random((30, 6)) < rng.random((3, 6))[kinds], "shares": rng.random((30, 3))}
    for name, points in tables.items():
        pd.DataFrame(points * 1.0).add_prefix("x").assign(kind=kinds).to_csv(
            folder / f"{name}.csv", index=False
        )
    np.savez(folder / "session.npz", position=rng.random((300, 2)), activity=rng.random((300, 3)))
    side, choice = rng.choice([-1, 1], (2, 90))
    contrast = rng.choice([0, 0.25, 1], 90)
    trials = {
        "contrastLeft": np.where(side < 0, contrast, np.nan),
        "contrastRight": np.where(side > 0, contrast, np.nan),
    }
    choice = np.where(contrast == 1, side, choice)
    trials |= {
        "choice": -choice,
        "feedbackType": side * choice,
        "probabilityLeft": np.repeat([0.5, 0.8, 0.2], 30),
    }
    pd.DataFrame(trials).to_csv(folder / "trials.csv", index=False)
    (folder / "lines.txt").write_text("\n".join(numbered_words(first, 9) for first in (0, 20, 40, 60)))
    for architecture in ("gpt2", "llama"):
        file = (
            save_tiny(folder / architecture, architecture, start_token=architecture == "llama")
            / "model.safetensors"
        )
        # Drawn here, so that they do not depend on how transformers initialises.
        shapes = {name: each.shape for name, each in sorted(load_file(file).items())}
        save_file({name: rng.normal(0, 0.5, shape).astype("f") for name, shape in shapes.items()}, file)
    a, b = np.indices((2, 2, 12)).reshape(3, -1)[:2]
    signals = np.stack([a, b], 1)[:, None] + rng.normal(0, 0.3, (48, 3, 2))
    np.savez(folder / "trials.npz", inputs=signals, targets=a ^ b, a=a, b=b)
    np.savez(folder / "cells.npz", activity=signals.cumsum(1) @ rng.normal(size=(2, 5)), a=a, b=b)
    shutil.copy(FOLDER.parent / "own" / "plain_torch.py", folder)
    write_lines(folder / "facts.jsonl", [fact(0), fact(1, "up down"), fact(2, "east"), fact(3)])
    write_lines(
        folder / "pairs.jsonl",
        [{"clean": "w1 w2 is", "corrupted": "w3 w2 is", "answer": "up", "wrong": "down"}],
    )
    np.save(folder / "tokens.npy", rng.integers(20, size=400))
    return folder


@pytest.fixture(autouse=True)
def _among_the_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)


@pytest.mark.parametrize(("subject", "name"), [(each, name) for each in SUBJECTS for name in cases(each)])
def test_results_are_as_pinned(subject, name, tmp_path, request):
    if cases(subject)[name]["task"]["type"] == "neurogym":
        pytest.importorskip("neurogym", reason="needs the extra `neurogym`")
    with unless(None) as paths:
        found, pins = measure(name, cases(subject)[name], tmp_path), read_pins(subject)
    if any(path.library for path in paths):
        with without_native():
            by_torch = measure(name, cases(subject)[name], tmp_path / "torch")
        reference = found if request.config.getoption("--write-pins") else pins
        parted = {
            key: names
            for key in found
            if key in reference and (names := changed(reference[key], by_torch[key]))
        }
        assert not parted, "these differ on torch's path"
    old = {key: pin for key, pin in pins.items() if key.startswith(f"{name}.")}
    refusals = [f"{key}: {why}" for key in found if key in old and (why := refusal(old[key], found[key]))]
    assert not refusals, "\n".join(refusals)
    if request.config.getoption("--write-pins"):
        # Numbers that still agree stay as they are, so that rounding cannot add up from one writing to the next.
        for key in found.keys() & old.keys():
            if not changed(old[key], found[key]):
                found[key]["numbers"] = old[key]["numbers"]
        others = {
            key: pin for key, pin in pins.items() if key.split(".")[0] in cases(subject).keys() - {name}
        }
        write_pins(subject, others | found)
    else:
        pinned, current = ({key: pin["versions"] for key, pin in each.items()} for each in (old, found))
        assert pinned == current, "stages or versions have changed; run `make pins`"


def test_every_component_that_computes_is_pinned():
    pinned = {
        component
        for subject in SUBJECTS
        for key, pin in read_pins(subject).items()
        if key.split(".")[0] in cases(subject) and any(numbers[2] for numbers in pin["numbers"].values())
        for component in pin["versions"]
    }
    shipped = {
        f"{kind} {name}"
        for kind, named in catalogue().items()
        for name, cls in named.items()
        if is_shipped(cls) and kind != "figure"
    }
    unpinned = sorted(shipped - pinned)
    assert not unpinned, "add a case for each to tests/pins/*.yaml, and run `make pins`"


def test_an_input_multiplied_by_100_is_refused_until_the_version_rises(tmp_path, monkeypatch):
    def louder(task, size, rng, sample=PathIntegration.sample):
        batch = sample(task, size, rng)
        return batch | {"displacement": 100 * batch["displacement"]}

    monkeypatch.setattr(PathIntegration, "sample", louder)
    old, case = read_pins("navigation")["affine.training"], cases("navigation")["affine"]
    assert "raise the `version`" in refusal(old, measure("affine", case, tmp_path / "a")["affine.training"])
    monkeypatch.setattr(PathIntegration, "version", PathIntegration.version + 1)
    assert refusal(old, measure("affine", case, tmp_path / "b")["affine.training"]) is None
