"""A network that was written for plain torch, used as it is."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, Self

import attrs
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ...errors import suggest
from ..component import REQUIRED, Invalid, param, register
from ..definitions import UsesPlugin
from ..streams import global_streams
from ..tasks.base import Signals, Task
from ..training.optimizers import is_dense
from .base import NeuralModel
from .conventions import first_state, left_in_eval, set_mode, size_keywords
from .network import Edit
from .sequence import SequenceNetwork, Trace
from .submodules import BATCHES, TIMES, Calls, hooked, outputs_in, taps_of
from .survey import ModuleSurvey, Surveyor

STATE_RULE = (
    "A module has a state if `forward(inputs, state)` goes on from the last item of the tuple that an "
    "earlier call returned"
)
SITE_RULE = (
    "To make a site of any units, pass them through an nn.Identity of their own, once a step or once a pass"
)


@register("torch_module")
class TorchModule(NeuralModel, UsesPlugin):
    """Your own `torch.nn.Module`, from a plug-in, built as `name(inputs, outputs, **args)`.

    A constructor of (input_size, hidden_size, output_size) gets the task's sizes by name. `forward` takes
    (time, batch, inputs), and returns the outputs or a tuple that begins with them. The sites are its
    submodules, what its readout is given, and its state. The default site is that of its recurrent units.
    """

    accepts = (Signals,)

    name: str = param(REQUIRED, "A class or function in a file that is listed under `plugins`.")
    args: dict[str, Any] = param(attrs.Factory(dict), "Its further arguments.")
    batch_first: bool = param(False, "`forward` takes and returns (batch, time, channels).")
    each_step: bool = param(False, "`forward` takes and returns (batch, channels), and has no memory.")

    def __attrs_post_init__(self) -> None:
        self.look_up(self.name, "name")
        if self.batch_first and self.each_step:
            raise Invalid("with each_step there is no time axis to put second", "batch_first")

    def check(self, task: Task) -> None:
        if isinstance(signals := task.interface(), Signals) and signals.start:
            self.require_contract(task, f"the starting cue of the task '{task.type_name}'", state=True)
        super().check(task)
        if self._survey(signals).gives_probabilities and task.takes_logits:
            raise Invalid(
                f"the outputs of {self.name} are probabilities, but the task '{task.type_name}' takes logits and "
                "applies softmax itself. Leave out the module's softmax, or make it log_softmax",
                "name",
            )

    def require_contract(self, task: Task, user: str, state: bool = False) -> None:
        if state and self._survey(task.interface()).state is None:
            raise Invalid(
                f"{user} needs a network with a state, and {self.name} has none. {STATE_RULE}", "name"
            )

    def adapted(self, task: Task) -> Self:
        """Version 1 trained some modules wrongly. The others keep their stored results."""
        survey, module = self._survey(task.interface()), self._fresh(task.interface())
        has_gaps = not all(nn.parameter.is_lazy(each) or is_dense(each) for each in module.parameters())
        is_by_name = size_keywords(self._maker, self.args) is not None
        if survey.is_causal and not (
            has_gaps or is_by_name or left_in_eval(module) or self.pools_rows(module)
        ):
            return self
        mended = self.changed()
        object.__setattr__(mended, "version", 2)
        mended._surveys.update(self._surveys)
        return mended

    def pools_rows(self, module: nn.Module) -> bool:
        """Whether rows of padding would enter the statistics of a batch."""
        return self.each_step and any(isinstance(each, _BatchNorm) for each in module.modules())

    @property
    def _latest(self) -> ModuleSurvey:
        """For the task that it was last checked against, or built for."""
        return self._survey(next(reversed(self._surveys), Signals(1, 1)))

    def sites(self) -> tuple[str, ...]:
        survey = self._latest
        listed = (name for name in survey.sites if name != survey.read or survey.is_read_listed)
        return (*["state"] * bool(survey.state), *listed)

    def site_named(self, name: str | None) -> str:
        if name is None and self._latest.default is None:
            raise Invalid(
                f"it is not certain which part of {self.name} holds its units, so name a `site`. "
                f"{suggest('', self.sites())} {SITE_RULE}",
                "site",
            )
        return super().site_named(name or self._latest.default)

    def check_editable(self, site: str) -> None:
        survey = self._latest
        if site in survey.sealed - survey.places.keys() or (site == "state" and not survey.places):
            reason = "what it reads out is no part of its state" if survey.state else "it has no state"
            remedy = "Let a submodule, such as nn.Identity, return the units at each step, and compute"
            if site in survey.sites and survey.sites[site].is_stepwise and not site.endswith(".input"):
                remedy = (
                    f"The next step does not use what '{site}' returns. Keep that in a variable, and compute"
                )
            raise Invalid(
                f"a change at '{site}' cannot reach both the output and the next step of {self.name}, since "
                f"{reason}. {remedy} both the output and the next step from what it returned. {STATE_RULE}",
                "site",
            )

    def build(self, task: Task) -> "ModuleNetwork":
        signals = task.interface()
        survey = self._survey(signals)
        with global_streams(task.seed, "module"):
            network = ModuleNetwork(self, self._module(signals), survey, signals.start)
            if any(map(nn.parameter.is_lazy, network.parameters())):
                with torch.no_grad():
                    network.eval()(torch.zeros(TIMES[0], BATCHES[0], signals.inputs))
        return network

    @property
    def _maker(self) -> Callable[..., Any]:
        assert self.definition is not None
        return self.definition.value

    def _module(self, signals: Signals) -> nn.Module:
        assert self.definition is not None
        if (keywords := size_keywords(self._maker, self.args)) is None:
            module = self.definition.call(signals.inputs, signals.outputs, **self.args)
        else:
            sizes = {name: getattr(signals, size) for name, size in keywords.items()}
            module = self.definition.call(**sizes, **self.args)
        if not isinstance(module, nn.Module) or not list(module.parameters()):
            raise Invalid(f"{self.name} must make a torch.nn.Module that has parameters", "name")
        return module

    def _fresh(self, signals: Signals) -> nn.Module:
        with global_streams(0, "survey"):
            return self._module(signals)

    def call(self, module: nn.Module, inputs: Tensor, *state: Any) -> tuple[Any, Any]:
        """The outputs (time, batch, outputs), and all that the module returned."""
        if self.each_step:
            returned = module(inputs.flatten(0, 1))
            return outputs_in(returned).unflatten(0, inputs.shape[:2]), returned
        state = state or first_state(module, inputs.shape[1])
        returned = module(inputs.transpose(0, 1).contiguous() if self.batch_first else inputs, *state)
        output = outputs_in(returned)
        return output.transpose(0, 1) if self.batch_first and torch.is_tensor(output) else output, returned

    @cached_property
    def _surveys(self) -> dict[Signals, ModuleSurvey | Invalid]:
        return {}

    def _survey(self, signals: Signals) -> ModuleSurvey:
        """A refusal is kept and raised again, so that a spec reports it once however many parts ask."""
        try:
            survey = self._surveys.pop(signals, None) or self._surveyed(signals)
        except Invalid as error:
            survey = error
        self._surveys[signals] = survey
        if isinstance(survey, Invalid):
            raise survey
        return survey

    def _surveyed(self, signals: Signals) -> ModuleSurvey:
        with global_streams(0, "survey"), torch.no_grad():
            set_mode(module := self._module(signals), False)
            if extras := [key for key, each in module.state_dict().items() if not isinstance(each, Tensor)]:
                raise Invalid(f"only tensors can be stored, and the module's '{extras[0]}' is none", "name")
            call, sizes = partial(self.call, module), (signals.inputs, signals.outputs)
            survey = Surveyor(self.name, module, call, *sizes, self.batch_first).survey()
            self._check_order(module, signals)
        return survey

    def _check_order(self, module: nn.Module, signals: Signals) -> None:
        """The number of outputs must not set some other size, while the outputs happen to fit."""
        try:
            set_mode(wider := self._module(Signals(signals.inputs, signals.outputs + 1)), False)
            output = self.call(wider, torch.zeros(TIMES[0], BATCHES[0], signals.inputs))[0]
            shapes = [[weight.shape for weight in each.parameters()] for each in (module, wider)]
        except Exception:  # It is made for this task's sizes alone.
            return
        if output.shape[-1] == signals.outputs and shapes[0] != shapes[1]:
            raise Invalid(
                f"{self.name} takes the task's number of outputs for another size, such as that of a hidden "
                "layer. Give that size under `args`, or name a function (inputs, outputs) that builds the "
                "module with its arguments in the right order",
                "args",
            )


class ModuleNetwork(SequenceNetwork):
    """`module` is the user's own. A task's starting cue sets its state through the linear layer `encoder`."""

    def __init__(self, options: TorchModule, module: nn.Module, survey: ModuleSurvey, cue: int) -> None:
        super().__init__()
        self.options, self.module, self.survey = options, module, survey
        self.state_size = survey.state.size if survey.state else None
        self.encoder = nn.Linear(cue, self.state_size) if cue and self.state_size else None
        self._frozen = left_in_eval(module)
        self._taps = {name: each for name, each in taps_of(module).items() if name in survey.sites}
        self._met |= dict.fromkeys(survey.sites, True)

    def is_causal(self, channels: int) -> bool:
        return self.survey.is_causal

    def recurrent_weight(self) -> Tensor:
        """What the module's own method of this name returns, or else the matrix of its one plain recurrent layer."""
        if callable(own := getattr(self.module, "recurrent_weight", None)):
            return own()
        layers = [each for each in self.module.modules() if isinstance(each, nn.RNNBase | nn.RNNCellBase)]
        matrices = [
            each for layer in layers for name, each in layer.named_parameters() if "weight_hh" in name
        ]
        if [each.shape for each in matrices] != [(self.state_size, self.state_size)]:
            raise Invalid(
                f"this needs the recurrent matrix, and {self.options.name} has neither one nn.RNN or nn.RNNCell that "
                "holds its whole state, nor a method `recurrent_weight()` that returns the matrix as (to, from)",
                "type",
            )
        return matrices[0]

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        set_mode(self.module, mode)
        for name in self._frozen:
            set_mode(self.module.get_submodule(name), False)
        return self

    def forward_padded(self, inputs: Tensor, running: Tensor) -> Tensor:
        if not (self.training and self.options.pools_rows(self.module)):
            return super().forward_padded(inputs, running)
        rows = self(inputs[running][None]).output[0]
        return rows.new_zeros(*running.shape, rows.shape[1]).index_put((running,), rows)

    def forward(self, inputs: Tensor, start: Tensor | None = None, state: Tensor | None = None) -> Trace:
        survey = self.survey
        if survey.state is None and (start is not None or state is not None):
            raise Invalid(f"{self.options.name} has no state to start from. {STATE_RULE}")
        fed = [name for name in self.edits if name in survey.sealed and name in survey.places]
        is_stepped = survey.state is not None and bool(fed or self.is_watched("state"))
        if (lost := survey.forgotten & self.edits.keys()) and (
            is_stepped or (state is not None and state.any())
        ):
            raise Invalid(
                f"this runs {self.options.name} a step at a time, and the change at '{min(lost)}' would be lost "
                f"between steps, since the module makes that value anew from its state. Return what '{min(lost)}' "
                "gave as a part of the state, as in `return outputs, (voltage, rate)`, and go on from that",
                "site",
            )
        if state is None and start is not None and self.encoder is not None:
            state = self.encoder(start)
        if is_stepped:
            output, activity, state = self._stepped(inputs, state, fed)
        else:
            output, activity, state = self._pass_through(inputs, state, self.edits)
        for name, value in activity.items():
            self.record(name, value)
        return Trace(output, activity[survey.read], state)

    def _record_states(self, *args: object, **kwargs: object) -> None:
        """`forward` has done so."""

    def _stepped(
        self, inputs: Tensor, state: Any, fed: list[str]
    ) -> tuple[Tensor, dict[str, Tensor], Tensor]:
        """A step at a time, so that an edit of the sites in `fed`, or of the state, is there at the next."""
        outputs, steps = [], []
        for time, now in enumerate(inputs.split(1)):
            edits, whole = self.edits, None
            with self._part(slice(time, time + 1)):
                if "state" in edits:  # The readout must see it too, which takes a second pass.
                    whole = edits["state"](self._pass_through(now, state, edits)[2])
                    edits = edits | {
                        name: partial(_instead, whole[:, at]) for name, at in self.survey.places.items()
                    }
                output, activity, state = self._pass_through(now, state, edits)
            state = state if whole is None else whole
            for name in fed:
                place = self.survey.places[name]
                state = state.slice_scatter(activity[name][0], 1, place.start, place.stop)
            outputs.append(output)
            steps.append(activity | {"state": state[None]})
        return (
            torch.cat(outputs),
            {name: torch.cat([each[name] for each in steps]) for name in steps[0]},
            state,
        )

    def _pass_through(
        self, inputs: Tensor, state: Tensor | None, edits: Mapping[str, Edit]
    ) -> tuple[Tensor, dict[str, Tensor], Any]:
        """The outputs, the activity (time, batch, units) at each site that is wanted, and the last state."""
        layouts, nesting, batch = self.survey.sites, self.survey.state, inputs.shape[1]
        given = [nesting.nested(state)] if nesting and state is not None else []
        wanted = (
            name for name in layouts if name == self.survey.read or name in edits or self.is_watched(name)
        )
        calls: Calls = {name: [] for name in wanted}

        def take(name: str, value: Tensor) -> Tensor:
            if name in edits:
                value = layouts[name].edited(value, edits[name], batch)
            calls[name].append(
                value.clone() if self.is_any_watched else value
            )  # A later layer may work in place.
            return value

        with hooked({name: self._taps[name] for name in calls}, take):
            output, returned = self.options.call(self.module, inputs, *given)
        activity = {name: layouts[name].gathered(each, batch) for name, each in calls.items()}
        return output, activity, nesting.flat(returned[-1]) if nesting else None


def _instead(wanted: Tensor, value: Tensor) -> Tensor:
    return wanted.reshape(value.shape)
