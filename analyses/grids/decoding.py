"""Whether a network knows where it is."""

from typing import Any

import torch
from torch import Tensor

from ...registry.component import param, register
from ...registry.models.base import NeuralModel
from ...registry.tasks.navigation.path_integration import PathIntegration, mean_distance
from ...registry.tasks.navigation.readouts import as_tensor
from ...registry.tasks.navigation.walks import lattice
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run

TEMPLATE_BINS = 88


def template_positions(task: PathIntegration, output: Tensor) -> Tensor:
    """For each output, the point of a fine lattice whose code is nearest to it. It suits any readout."""
    points = as_tensor(lattice(task.box, TEMPLATE_BINS)).flatten(0, 1)
    templates = task.code.encode(points)
    mean = templates.mean(0)  # Taken off first, or the small differences between codes drown in rounding.
    predicted = task.code.predicted(output).flatten(0, -2) - mean
    nearest = torch.cat([torch.cdist(chunk, templates - mean).argmin(1) for chunk in predicted.split(2048)])
    return points[nearest].reshape(*output.shape[:-1], 2)


@register("decoding_error")
class DecodingError(Analysis):
    """Mean distance between decoded and true position. Under 10 cm counts as path integration."""

    needs_task = PathIntegration
    needs_model = NeuralModel
    outputs = {
        "error": Variable("decoding error", units="m"),
        "template_error": Variable("error of template decoding", units="m"),
        "ideal_error": Variable("error of decoding the true code", units="m"),
        "staying_error": Variable("error of staying at the start", units="m"),
    }

    trials: int = param(1024, "Fresh trials.", at_least=1)

    @undefined_results("ideal_error", "staying_error")
    def measure(self, run: Run[PathIntegration, Any]) -> Results:
        task = run.task
        output, batch = task.outputs(run.model, self.trials, run.rng)
        truth = batch["position"]
        return {
            "error": mean_distance(task.code.decode(output), truth),
            "template_error": mean_distance(template_positions(task, output), truth),
            "ideal_error": mean_distance(task.code.decode(batch["target"]), truth),
            "staying_error": mean_distance(truth[0] - batch["displacement"][0], truth),
        }
