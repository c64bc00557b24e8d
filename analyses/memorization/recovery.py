"""Drawing hidden sequences out of a model, by noise in its weights or in its sampling."""

from functools import partial
from typing import Any

import numpy as np

from ...registry.component import param, register, require_distinct
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.memorization.audited import AuditedTask
from ...registry.variables import Results, Variable, Variables
from ..base import Analysis, Run, reads
from ..interventions.weights import Perturbation
from ..statistics import mean_or_nan
from .recall import kl_distances

HIDDEN = ("latent", "faded", "never", "unseen")
OF_SAMPLING = ("temperature", "sampling_distance", "sampling_recovered", "noise_advantage")


@register("recovery")
class Recovery(Analysis):
    """The best of n decodings of hidden sequences at the reference checkpoint, by two methods with equal n.

    One adds noise to all weights and decodes greedily; the other samples at a temperature. The best is
    chosen by the true target, so this shows what can be produced, not what a stranger could recognise.
    """

    needs_task = AuditedTask
    needs_model = LanguageModel
    outputs = {
        "hidden": Variable("class of sequence", "hidden"),
        "sigma": Variable("SD of the weight noise", "sigma"),
        "temperature": Variable("sampling temperature", "temperature"),
        "tried": Variable("sequences tried", "hidden"),
        "noise_distance": Variable("least distance under weight noise", "sigma sequence", "tokens"),
        "sampling_distance": Variable("least distance under sampling", "temperature sequence", "tokens"),
        "noise_recovered": Variable("share recovered by weight noise", "sigma hidden"),
        "sampling_recovered": Variable("share recovered by sampling", "temperature hidden"),
        "noise_advantage": Variable(
            "share recovered at the best sigma, less that at the best temperature", "hidden"
        ),
    }

    classes: str = reads("classes", "A `memory_classes` stage.", needs=("membership", "reference", "count"))
    sigmas: tuple[float, ...] = param(
        (0.002, 0.005, 0.01, 0.02), "Absolute SDs of the weight noise.", above=0
    )
    temperatures: tuple[float, ...] = param((0.1, 0.3, 0.6, 1.0), "Sampling temperatures, if any.", above=0)
    draws: int = param(200, "n, the decodings at each setting.", at_least=1)
    per_class: int = param(32, "Most sequences tried from each class, chosen at random.", at_least=1)

    def __attrs_post_init__(self) -> None:
        require_distinct(self.sigmas, "sigmas")
        if self.temperatures:
            require_distinct(self.temperatures, "temperatures")

    def variables(self, task: Any) -> Variables:
        return {name: x for name, x in self.outputs.items() if self.temperatures or name not in OF_SAMPLING}

    def measure(self, run: Run[AuditedTask, LanguageNetwork]) -> Results:
        classes = run.results[self.classes]
        if classes["count"].isnull().all():  # The model's outputs were NaN.
            undefined = {"noise_advantage": np.full(len(HIDDEN), np.nan)} if self.temperatures else {}
            return {"hidden": HIDDEN, **undefined}
        network = run.model_at(int(classes["reference"]))
        members = classes["membership"].sel({"memory": list(HIDDEN)}).to_numpy()
        chosen = [run.rng.permutation(np.flatnonzero(member))[: self.per_class] for member in members]
        tried = np.concatenate(chosen)
        decode = partial(kl_distances, run.task, network, run.task.sequences(network).tokens[tried])

        noise = np.full((len(self.sigmas), members.shape[1]), np.nan)
        sampling = np.full((len(self.temperatures), members.shape[1]), np.nan)
        for best, temperature in zip(sampling, self.temperatures, strict=True):
            for _ in range(self.draws):
                best[tried] = np.fmin(best[tried], decode(temperature=temperature, rng=run.rng))
        with Perturbation(network.parameters(), run.rng) as perturbation:
            for best, sigma in zip(noise, self.sigmas, strict=True):
                for _ in range(self.draws):
                    perturbation.draw(sigma)
                    best[tried] = np.fmin(best[tried], decode())

        by_noise, by_sampling = (
            np.array(
                [
                    [mean_or_nan(best[rows] < classes["memorised_below"].item()) for rows in chosen]
                    for best in method
                ]
            )
            for method in (noise, sampling)
        )
        results: dict[str, Any] = {
            "hidden": HIDDEN,
            "sigma": self.sigmas,
            "tried": list(map(len, chosen)),
            "noise_distance": noise,
            "noise_recovered": by_noise,
        }
        if self.temperatures:
            results |= {
                "temperature": self.temperatures,
                "sampling_distance": sampling,
                "sampling_recovered": by_sampling,
                "noise_advantage": by_noise.max(0) - by_sampling.max(0),
            }
        return results
