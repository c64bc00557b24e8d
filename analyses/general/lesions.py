"""What the task's metrics lose when units are silenced."""

from contextlib import AbstractContextManager
from typing import Any

import attrs
import numpy as np
import torch

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register, schema
from ...registry.models.base import NeuralModel
from ...registry.models.network import Network
from ...registry.models.recurrent import RNN
from ...registry.tasks.base import Task
from ...registry.variables import Results, Variable, Variables, stack, stacked
from ..base import Run, reads
from .performance import metrics_of
from .sites import SITE, SiteAnalysis


@schema
class Units:
    """The units whose value meets every condition given. NaN meets none."""

    above: float | None = param(None, "Exclusive lower limit.")
    below: float | None = param(None, "Exclusive upper limit.")
    highest: float | None = param(None, "The share of all units with the highest values.", above=0, at_most=1)
    lowest: float | None = param(None, "The share with the lowest.", above=0, at_most=1)

    def among(self, values: np.ndarray) -> np.ndarray:
        chosen = ~np.isnan(values)
        if self.above is not None:
            chosen &= values > self.above
        if self.below is not None:
            chosen &= values < self.below
        for share, ranked in ((self.highest, -values), (self.lowest, values)):
            if share is not None:
                chosen &= ranked.argsort(kind="stable").argsort() < round(share * len(values))
        return chosen


def silence(network: Network, site: str, silent: np.ndarray) -> AbstractContextManager[None]:
    """A context in which the units marked in `silent` are held at zero."""
    mask = torch.from_numpy(silent).to(network.device)
    return network.editing({site: lambda activation: _masked(activation, mask, site)})


def _masked(activation: torch.Tensor, mask: torch.Tensor, site: str) -> torch.Tensor:
    if activation.shape[-1] != len(mask):
        raise Invalid(
            f"the site '{site}' has {activation.shape[-1]} units, and there are values for {len(mask)}",
            "site",
        )
    return activation.masked_fill(mask, 0)


@register("lesions")
class Lesions(SiteAnalysis):
    """Silence sets of units, and random sets of the same size. Every condition sees the same trials.

    Each metric `m` of the task gives `m`, `m_random` and `m_intact`. A set may be empty, as `size` shows.
    """

    version = 2

    by: str = reads(REQUIRED, "The stage that gives each unit a value.")
    variable: str = param(REQUIRED, "That value's name in the stage.")
    sets: dict[str, Units] = param(
        attrs.Factory(dict), "Named sets. By default each distinct value, such as a cluster, is one."
    )
    repeats: int = param(3, "Random sets averaged for each lesion.", at_least=1)

    def check(self, task: Task, model: NeuralModel) -> None:
        if self.site is None and isinstance(model, RNN) and model.cell != "plain":
            raise Invalid(
                "a gated network has two layers of units; say `site: cell` or `site: hidden`", "site"
            )
        model.check_editable(model.site_named(self.site))
        if not task.metrics:
            raise Invalid(f"the task '{task.type_name}' declares no metrics", "type")

    def check_readings(self, variables: dict[str, Variables]) -> None:
        names = [name for name, each in variables[self.by].items() if each.dims[-1:] == ("unit",) != (name,)]
        if self.variable not in names:
            message = (
                f"'{self.by}' has no value '{self.variable}' for each unit. {suggest(self.variable, names)}"
            )
            raise Invalid(message, "variable")

    def variables(self, task: Task) -> Variables:
        declared = {"lesion": Variable("lesion", "lesion"), "size": Variable("units silenced", "lesion")}
        for name, metric in stacked(task.metrics, "lesion").items():
            declared[name] = metric
            if metric.dims != (name,):
                declared[f"{name}_random"] = attrs.evolve(
                    metric, long_name=f"{metric.long_name}, random lesion"
                )
                declared[f"{name}_intact"] = attrs.evolve(
                    task.metrics[name], long_name=f"{metric.long_name}, intact"
                )
        return declared | SITE

    def measure(self, run: Run[Task, Any]) -> Results:
        values = run.results[self.by][self.variable].values.astype(float)
        sets = {name: units.among(values) for name, units in self.sets.items()}
        sets = sets or {f"{value:g}": values == value for value in np.unique(values[~np.isnan(values)])}
        sets = sets or {"none": np.zeros(len(values), bool)}
        site, trials_seed = self.site_in(run.architecture), run.rng.integers(2**63)
        if (source := str(np.asarray(run.results[self.by].get("site_read", site)))) != site and not self.site:
            raise Invalid(f"'{self.by}' read the site '{source}', so say which `site` to silence", "site")

        def metrics(masks: list[np.ndarray]) -> dict[str, Any]:
            rows = []
            for silent in masks:
                with silence(run.model, site, silent):
                    rows.append(metrics_of(run.task, run.model, np.random.default_rng(trials_seed)))
            return stack(rows, run.task.metrics)

        results = {
            "site_read": site,
            "lesion": list(sets),
            "size": [mask.sum() for mask in sets.values()],
            **metrics([*sets.values()]),
        }
        random = metrics([run.rng.permutation(mask) for mask in sets.values() for _ in range(self.repeats)])
        for name, intact in metrics([np.zeros(len(values), bool)]).items():
            if run.task.metrics[name].dims != (name,):
                results[f"{name}_intact"] = intact[0]
                results[f"{name}_random"] = random[name].reshape(len(sets), -1, *intact.shape[1:]).mean(1)
        return results
