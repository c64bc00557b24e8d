"""Work that is timed in a Python of its own, by `harness.another_python`. It must also run on release 0.2.0."""

import json
import sys
from contextlib import redirect_stdout, suppress
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import attrs
import torch
from harness import cpu_seconds

import modelsys as ms
from modelsys.engine.restore import seeded_task
from modelsys.specs.experiment import load_experiments
from modelsys.specs.structure import rebuild


@cache
def parts(experiment: str, labels: str = "{}") -> tuple[Any, Any, dict[str, Any]]:
    """Task, architecture and stages of the first run that has these labels, at seed 0."""
    (whole,) = load_experiments(experiment, settings=["sweep.seed=[0]"])
    runs = range(len(whole.resources))
    run = next(each for each in runs if json.loads(labels).items() <= whole.submission.labels(each).items())
    stages = {name: whole.stages[key] for name, key in whole.submission.keys(run).items()}
    return seeded_task(stages["training"].task, 0), rebuild(stages["training"].architecture, ms.Model), stages


def training(experiment: str, labels: dict[str, Any], most: int) -> dict[str, Any]:
    task, architecture, stages = parts(experiment, json.dumps(labels))
    whole = rebuild(stages["training"].component, ms.Training)
    whole.shortened(2).train(task, architecture)  # Imports are not counted.
    short, curves = whole.shortened(min(most, whole.steps)), []
    seconds = cpu_seconds(lambda: curves.append(short.train(task, architecture)[1]["loss"].values), 1)
    last = curves[0][-max(1, len(curves[0]) // 5) :]
    return {"seconds": seconds, "loss": last.mean(), "updates": short.steps, "of": whole.steps}


def ring_answers() -> float:
    """As `ring_edits` gets them. An untrained model takes as long as a trained one."""
    task, architecture, stages = parts("shattering/edits")
    analysis, answer, times = rebuild(stages["edits"].component, ms.Analysis), type(task).answer, []

    def timed(*arguments: Any) -> Any:
        times.append(cpu_seconds(lambda: answer(*arguments), 3))
        return answer(*arguments)

    with patch.object(type(task), "answer", timed):
        run = ms.Run(task=task, model=architecture.create(task), architecture=architecture)
        analysis.changed(distances=(0,), edits=1)(run)
    return min(times)


def month_edits() -> dict[str, float]:
    """Measuring after one edit, and three evaluations of the search for 24."""
    task, architecture, stages = parts("shattering/months")
    described = {name: each for name, each in stages["edits"].component.items() if name != "values"}
    analysis, seconds = rebuild(described, ms.Analysis).changed(corpus_tokens=1), {}

    def edit_all(_: Any, network: Any, corpus: Any, plan: Any, inspect: Any) -> None:
        requests, search = plan(2)[0], attrs.evolve(analysis.editor.search, evaluations=3)
        seconds["search"] = cpu_seconds(lambda: search.run(network, requests, "block6.mlp_output"), 1)
        seconds["measuring"] = cpu_seconds(
            lambda: "given" in inspect(0) or network.next_logits(requests.prompts[0, :1]), 2
        )
        raise InterruptedError

    with patch.object(type(analysis), "edit_all", edit_all), suppress(InterruptedError):
        analysis(ms.Run(task=task, model=architecture.create(task), architecture=architecture))
    return seconds


def peers() -> list[tuple[str, float, float, float | None]]:
    return list(import_module("jax_peers").races())


def edges() -> list[tuple[str, float, float]]:
    return list(import_module("native_edges").races())


if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        with redirect_stdout(sys.stderr):
            answer = globals()[name](*arguments)
        print(json.dumps(answer), flush=True)
