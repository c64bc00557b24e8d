"""An update of each study, on a GPU and on one core. It needs no Ray, and prints a table.

python benchmarks/devices.py [SCALE] [DEVICE]
"""

import sys
import time
from contextlib import nullcontext

import torch

from modelsys.engine.gpus import repeatable_cuda
from modelsys.engine.restore import seeded_task
from modelsys.engine.settings import isolated
from modelsys.registry.models.base import Model
from modelsys.registry.tasks.base import Task
from modelsys.registry.training.base import Fitting, Training
from modelsys.specs.experiment import load_experiments
from modelsys.specs.reference import markdown_table
from modelsys.specs.runs import Resources
from modelsys.specs.stages import TrainingStage
from modelsys.specs.structure import rebuild

EXPERIMENTS = [  # The filter of `recursive-crp` takes no gradients, and runs on the CPU alone.
    "no-free-lunch/widths",
    "self-supervised-grids/emergence",
    "mod-cog/sparsity",
    "ibl/behaviour",
    "compositional/generalisation",
    "stepwise/gap",
    "shattering/learning",
    "latent-memorization/once",
]
SECONDS = 2


def first_training(name: str, scale: str) -> tuple[Task, Model, Training]:
    stages = load_experiments(name, scale, ["sweep.seed=[0]"])[0].stages.values()
    stage = next(each for each in stages if isinstance(each, TrainingStage))
    return seeded_task(stage.task, 0), rebuild(stage.architecture, Model), rebuild(stage.component, Training)


def update_ms(task: Task, architecture: Model, training: Training, device: str) -> float:
    """Wall time. A training ends by reading its loss, so the device has finished by then."""
    is_gpu = device == "cuda"
    with isolated(Resources(gpus=float(is_gpu))), repeatable_cuda() if is_gpu else nullcontext():
        model = architecture.create(task, device)

        def timed(steps: int) -> float:
            short = training.changed(
                steps=steps, checkpoints=(), evaluate_every=None, evaluate_at=(), phases=()
            )
            start = time.perf_counter()
            short.fit(Fitting(task=task, model=model))
            return (time.perf_counter() - start) / steps

        timed(1)
        return 1000 * timed(max(1, round(SECONDS / timed(1))))


if __name__ == "__main__":
    scale, device = [*sys.argv[1:], *["paper", "cuda"][len(sys.argv) - 1 :]]
    rows = []
    for name in EXPERIMENTS:
        ours, core = (update_ms(*first_training(name, scale), each) for each in (device, "cpu"))
        rows.append([f"`{name}`", f"{ours:.3g} ms", f"{core:.3g} ms", f"{core / ours:.3g}"])
    title = torch.cuda.get_device_name() if device == "cuda" else device
    print(markdown_table([f"An update at {scale} scale", title, "One core", "Ratio"], rows))
