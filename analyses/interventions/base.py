"""What an intervention promises, and the part that those on activity share."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ...registry.component import Component, Invalid, param, schema
from ...registry.models.base import NeuralModel
from ...registry.models.clock import Clock, Edit
from ...registry.periods import Timing
from ...registry.tasks.base import Signals, Task
from ...registry.unwritten import unwritten
from ...registry.variables import Variables
from ..base import Run
from .units import Picked


class Intervention(Component, kind="intervention"):
    """A change to a network. Write `apply`."""

    is_noisy: ClassVar[bool] = False  # True if the same state and inputs may lead to different states.

    def check(self, task: Task, model: NeuralModel) -> None:
        """Raise `Invalid` if it cannot be done to this model. Runs before any work."""

    def check_readings(self, variables: dict[str, Variables]) -> None:
        """The same for the stages that it reads, given each one's variables."""

    def apply(self, run: Run[Any, Any]) -> None:
        """Change `run.model` for good. It is the stage's own copy, and `run.rng` is the intervention's own."""
        raise unwritten(self, "apply")


@schema
class SiteIntervention(Intervention, Timing):
    """A change to the activity of some units, at every step or at some. Write `edit`."""

    site: str | None = param(None, "Where the units are; the model's default site if unset.")
    units: tuple[int, ...] | Picked | None = param(
        None, "Their numbers, or an earlier stage's choice. If unset, all.", at_least=0
    )

    def edit(self, run: Run[Any, Any], site: str) -> Edit:
        """The function that takes the site's activity (..., units) to what it becomes for the chosen units."""
        raise unwritten(self, "edit")

    def check(self, task: Task, model: NeuralModel) -> None:
        check_timed(self, task, model)
        if isinstance(self.units, Picked) and self.site is None:
            return  # The stage that picks says where.
        model.check_editable(site := model.site_named(self.site))
        if isinstance(self.units, tuple) and self.units and (width := width_at(task, model, site)):
            _require_units(self.units, width, site)

    def check_readings(self, variables: dict[str, Variables]) -> None:
        if isinstance(self.units, Picked):
            self.units.check(variables, self.site)

    def apply(self, run: Run[Any, Any]) -> None:
        if isinstance(self.units, Picked):
            chosen: dict[str, Any] = self.units.by_site(run, self.site)
        else:
            chosen = {run.architecture.site_named(self.site): self.units}
        # All are made before any acts, since making one may measure the network.
        edits = {site: only_at(units, self.edit(run, site), site) for site, units in chosen.items()}
        for site, edit in edits.items():
            run.architecture.check_editable(site)
            run.model.keep_edited(site, only_when(self, edit, site, run))


def check_timed(timing: Timing, task: Task, model: NeuralModel) -> None:
    """Raise `Invalid` unless an edit can be limited to these steps."""
    if not timing.is_timed:
        return
    if not isinstance(task.interface(), Signals):
        raise Invalid(
            f"steps can be chosen in trials of signals, and '{task.type_name}' gives none", "during"
        )
    if timing.align == "end":
        raise Invalid("a change cannot count back from a trial's end; align it to a period", "align")
    timing.check_timing(task.type_name, task.period_names)
    model.require_contract(task, "a change at some steps")
    task.check_periods()


def only_when(timing: Timing, edit: Edit, site: str, run: Run[Any, Any]) -> Edit:
    """An edit that leaves the other steps alone. It gives the run's network a clock."""
    if not timing.is_timed:
        return edit
    run.task.drawing.is_noting = True
    run.model.clock = run.model.clock or Clock(run.task.drawing.timeline_of)
    return run.model.clock.limited(edit, timing, site)


def only_at(units: tuple[int, ...] | np.ndarray | None, edit: Edit, site: str) -> Edit:
    """An edit that leaves the other units alone. `units` are numbers, a mask, or None for all."""
    if units is None:
        return edit
    chosen: list[Tensor] = []  # It is made at the first step, which shows the width.

    def limited(activity: Tensor) -> Tensor:
        if not chosen:
            width = activity.shape[-1]
            if isinstance(units, tuple):
                _require_units(units, width, site)
            elif len(units) != width:
                raise Invalid(
                    f"the site '{site}' has {width} units, and there are values for {len(units)}", "site"
                )
            mask = np.isin(np.arange(width), units) if isinstance(units, tuple) else units
            chosen.append(torch.from_numpy(np.flatnonzero(mask)).to(activity.device))
        return activity.index_copy(
            -1, chosen[0], edit(activity).index_select(-1, chosen[0]).to(activity.dtype)
        )

    return limited


def _require_units(units: tuple[int, ...], width: int, site: str) -> None:
    if max(units, default=0) >= width:
        raise Invalid(f"the site '{site}' has the units 0 to {width - 1}, and not {max(units)}", "units")


def width_at(task: Task, model: NeuralModel, site: str) -> int | None:
    """How many units a site has. None if the task has no trials to show that; the first pass then does."""
    try:
        task.check_observable()
    except Invalid:
        return None
    return int(task.observe(model.create(task), site, 2, np.random.default_rng(0)).activity.shape[1])
