"""A network that was written for plain torch, used as it is."""

from collections import defaultdict
from functools import cached_property, partial
from typing import Any

import attrs
import torch
from torch import Tensor, nn

from ...errors import in_a_line
from ..component import REQUIRED, Invalid, param, register
from ..definitions import Borrowing
from ..streams import global_streams
from ..tasks.base import Signals, Task
from .base import NeuralModel
from .sequence import SequenceNetwork, Trace
from .submodules import (
    BATCHES,
    TIMES,
    Calls,
    Layout,
    StateLayout,
    find_layout,
    find_state_layout,
    hooked,
    leading,
    with_leading,
)

STATE_RULE = (
    "A module has a state if `forward(inputs, state)` goes on from the last item of the tuple that an "
    "earlier call returned"
)


@attrs.frozen
class Survey:
    """What trial passes showed of a module."""

    sites: dict[str, Layout]  # The default site is last.
    state: StateLayout | None


@register("torch_module")
class TorchModule(NeuralModel, Borrowing):
    """Your own `torch.nn.Module`, from a plug-in, built as `name(inputs, outputs, **args)`.

    `forward` takes (time, batch, inputs), and returns the outputs or a tuple that begins with them. Its
    submodules are the sites. The default site is the last that runs before the last layer with weights.
    """

    accepts = (Signals,)

    name: str = param(REQUIRED, "A class or function in a file that is listed under `plugins`.")
    args: dict[str, Any] = param(attrs.Factory(dict), "Its further arguments.")
    batch_first: bool = param(False, "`forward` takes and returns (batch, time, channels).")
    each_step: bool = param(False, "`forward` takes and returns (batch, channels), and has no memory.")

    def __attrs_post_init__(self) -> None:
        self.borrow(self.name, "name")
        if self.batch_first and self.each_step:
            raise Invalid("with each_step there is no time axis to put second", "batch_first")

    def check(self, task: Task) -> None:
        if isinstance(signals := task.interface(), Signals) and signals.start:
            self.require_contract(task, f"the starting cue of the task '{task.type_name}'", state=True)
        super().check(task)
        self._survey(signals)

    def require_contract(self, task: Task, user: str, state: bool = False) -> None:
        if state and self._survey(task.interface()).state is None:
            raise Invalid(
                f"{user} needs a network with a state, and {self.name} has none. {STATE_RULE}", "name"
            )

    def sites(self) -> tuple[str, ...]:
        """For the task that it was last checked against, or built for."""
        return tuple(self._survey(next(reversed(self._surveys), Signals(1, 1))).sites)

    def build(self, task: Task) -> "ModuleNetwork":
        signals = task.interface()
        survey = self._survey(signals)
        with global_streams(task.seed, "module"):
            network = ModuleNetwork(self, self._module(signals), survey, signals.start)
            if any(map(nn.parameter.is_lazy, network.parameters())):
                with torch.no_grad():
                    network.eval()(torch.zeros(TIMES[0], BATCHES[0], signals.inputs))
        return network

    def _module(self, signals: Signals) -> nn.Module:
        assert self.definition is not None
        module = self.definition.call(signals.inputs, signals.outputs, **self.args)
        if not isinstance(module, nn.Module) or not list(module.parameters()):
            raise Invalid(f"{self.name} must make a torch.nn.Module that has parameters", "name")
        return module

    def call(self, module: nn.Module, inputs: Tensor, *state: Any) -> tuple[Any, Any]:
        """The outputs (time, batch, outputs), and all that the module returned."""
        if self.each_step:
            returned = module(inputs.flatten(0, 1))
            return leading(returned).unflatten(0, inputs.shape[:2]), returned
        if self.batch_first:
            returned = module(inputs.transpose(0, 1).contiguous(), *state)
            return leading(returned).transpose(0, 1), returned
        returned = module(inputs, *state)
        return leading(returned), returned

    @cached_property
    def _surveys(self) -> dict[Signals, Survey]:
        return {}

    def _survey(self, signals: Signals) -> Survey:
        survey = self._surveys.pop(signals, None)
        if survey is None:
            with global_streams(0, "survey"), torch.no_grad():
                survey = _Trials(self, self._module(signals).eval(), signals).survey()
        self._surveys[signals] = survey
        return survey


def _submodules(module: nn.Module) -> dict[str, nn.Module]:
    """By the names of their sites. `state` means the network's whole state, so a submodule cannot have it."""
    named = {
        "module.state" if name == "state" else name: each for name, each in module.named_modules() if name
    }
    scripted = [name for name, each in named.items() if isinstance(each, torch.jit.ScriptModule)]
    return {"output": module} | {name: each for name, each in named.items() if name not in scripted}


@attrs.frozen
class _Trials:
    """Trial passes of a module that is thrown away afterwards."""

    options: TorchModule
    module: nn.Module
    signals: Signals

    def survey(self) -> Survey:
        if extras := [key for key, each in self.module.state_dict().items() if not isinstance(each, Tensor)]:
            raise Invalid(f"only tensors can be stored, and the module's '{extras[0]}' is none", "name")
        first, second = (
            torch.randn(*sizes, self.signals.inputs) for sizes in zip(TIMES, BATCHES, strict=True)
        )
        disturbed = torch.cat([3 * torch.randn_like(first[:, :1]), first[:, 1:]], 1)
        outputs, returned, calls = zip(*map(self._pass, (first, second, disturbed)), strict=True)
        if not torch.allclose(outputs[0][:, 1:], outputs[2][:, 1:], atol=1e-6, equal_nan=True):
            raise Invalid(
                f"one trial's inputs change the outputs of another, so {self.options.name} takes the trials "
                f"for steps in time. Set batch_first: {str(not self.options.batch_first).lower()}",
                "batch_first",
            )
        layouts = {name: find_layout(*(each[name] for each in calls)) for name in calls[0]}
        sites = {name: layout for name, layout in layouts.items() if layout}
        default = self._default_site(list(layouts), sites)
        sites[default] = sites.pop(default)
        return Survey(sites, self._state(first, outputs[0], returned[0], returned[1]))

    def _pass(self, inputs: Tensor) -> tuple[Tensor, Any, Calls]:
        calls: Calls = defaultdict(list)

        def keep(name: str, output: Any) -> None:
            if isinstance(value := leading(output), Tensor) and value.is_floating_point():
                calls[name].append(value.clone())

        name, wanted = self.options.name, (*inputs.shape[:2], self.signals.outputs)
        given = f"{len(inputs)} steps of {inputs.shape[1]} trials"
        advice = "The model's `batch_first` and `each_step` say which shape it takes."
        try:
            with hooked(_submodules(self.module), keep), global_streams(0, "noise"):
                output, returned = self.options.call(self.module, inputs)
        except Exception as error:
            raise Invalid(f"{name} failed on {given}: {in_a_line(error)}. {advice}", "name") from error
        if not isinstance(output, Tensor) or output.shape != wanted:
            found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise Invalid(f"for {given}, {name} must give outputs {wanted}, not {found}. {advice}", "name")
        return output, returned, calls

    def _default_site(self, in_order: list[str], sites: dict[str, Layout]) -> str:
        modules = _submodules(self.module)
        weighted = [
            place
            for place, name in enumerate(in_order)
            if list(modules[name].parameters()) and not any(map(_has_weights, modules[name].children()))
        ]
        earlier = [name for name in in_order[: max(weighted, default=0)] if name in sites]
        return (earlier or list(sites))[-1]

    def _state(self, inputs: Tensor, output: Tensor, first: Any, second: Any) -> StateLayout | None:
        if self.options.each_step or not isinstance(first, tuple | list):
            return None
        if (layout := find_state_layout(first[-1], second[-1])) is None:
            return None
        try:
            state = self.options.call(self.module, inputs[:4])[1][-1]
            rest = self.options.call(self.module, inputs[4:], layout.nested(layout.flat(state)))[0]
        except Exception:  # Its second argument, if it has one, is something else.
            return None
        return layout if torch.allclose(rest, output[4:], rtol=1e-4, atol=1e-6) else None


def _has_weights(module: nn.Module) -> bool:
    return not isinstance(module, nn.ModuleDict) and bool(list(module.parameters()))


class ModuleNetwork(SequenceNetwork):
    """`module` is the user's own. A task's starting cue sets its state through the linear layer `encoder`."""

    def __init__(self, options: TorchModule, module: nn.Module, survey: Survey, cue: int) -> None:
        super().__init__()
        self.options, self.module, self.survey = options, module, survey
        self.state_size = survey.state.size if survey.state else None
        self.encoder = nn.Linear(cue, self.state_size) if cue and self.state_size else None
        self._at_sites = {name: each for name, each in _submodules(module).items() if name in survey.sites}
        self._met |= dict.fromkeys(survey.sites, True)

    def forward(self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None) -> Trace:
        layouts, nesting, batch = self.survey.sites, self.survey.state, inputs.shape[1]
        if nesting is None and (start is not None or state is not None):
            raise Invalid(f"{self.options.name} has no state to start from. {STATE_RULE}")
        if state is None and start is not None and self.encoder is not None:
            state = self.encoder(start)
        given = [nesting.nested(state)] if nesting and state is not None else []
        default = next(reversed(layouts))
        calls: Calls = {name: [] for name in layouts if name == default or self.is_watched(name)}
        with hooked({name: self._at_sites[name] for name in calls}, partial(self._take, calls, batch)):
            output, returned = self.options.call(self.module, inputs, *given)
        activity = {name: layouts[name].gathered(each, batch) for name, each in calls.items()}
        for name, value in activity.items():
            self.record(name, value)
        return Trace(output, activity[default], nesting.flat(returned[-1]) if nesting else None)

    def _take(self, calls: Calls, batch: int, name: str, output: Any) -> Any:
        value = leading(output)
        if name in self.edits:
            value = self.survey.sites[name].edited(value, self.edits[name], batch)
            output = with_leading(output, value)
        # A later layer may work in place.
        calls[name].append(value.clone() if self._recordings else value)
        return output
