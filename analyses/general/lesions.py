"""What the task's metrics lose when units are silenced."""

from typing import Any

import attrs
import numpy as np
import torch

from ...errors import suggest
from ...registry.component import REQUIRED, Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.models.recurrent import RNN
from ...registry.periods import Timing
from ...registry.tasks.base import Task
from ...registry.variables import Results, Variable, Variables, stack, stacked
from ..base import Run, reads
from ..interventions.base import check_timed, only_at, only_when
from ..interventions.units import Units
from .observing import require_steps
from .performance import metrics_of
from .sites import SITE, SiteAnalysis


@register("lesions")
class Lesions(SiteAnalysis, Timing):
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
        check_timed(self, task, model)
        if not task.metrics:
            raise Invalid(f"the task '{task.type_name}' declares no metrics", "type")

    def check_readings(self, variables: dict[str, Variables]) -> None:
        names = [
            name for name, each in variables[self.by].items() if {*each.dims} - {"step"} == {"unit"} != {name}
        ]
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
                with run.model.editing(
                    {site: only_when(self, only_at(silent, torch.zeros_like, site), site, run)}
                ):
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
        if self.is_timed:
            require_steps(self.in_words() not in run.model.clock.idle, self)
        return results
