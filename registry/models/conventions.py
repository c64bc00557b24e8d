"""The habits of other people's modules: how they are built, and how they switch between training and testing."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any

from torch import nn

_SIZE = "(n|num|nb|d|dim|size)?({})(size|dim|features|channels|units|n|num)?"
_INPUTS = re.compile(_SIZE.format("in|inp|inputs?|i|features|obs"))
_OUTPUTS = re.compile(_SIZE.format("out|outputs?|o|class|classes|actions?|targets?|labels?"))
_HIDDEN = re.compile(_SIZE.format("h|hid|hidden|rec|recurrent|rnn|units|neurons|width|n|state|latent|model"))


def _called(pattern: re.Pattern[str], names: Collection[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(name.lower().replace("_", ""))]


def size_keywords(maker: Callable[..., Any], args: Mapping[str, Any]) -> dict[str, str] | None:
    """Which parameters take "inputs" and "outputs". None if the first two do; `args` may have given either."""
    try:
        signature = inspect.signature(maker)
    except ValueError:
        return None
    named = {
        name: each
        for name, each in signature.parameters.items()
        if each.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    }
    inputs, outputs = _called(_INPUTS, named), _called(_OUTPUTS, named)
    try:
        signature.bind(0, 0, **args)
    except TypeError:
        pass
    else:
        first, second = [*named, "", ""][:2]
        is_misplaced = _called(_HIDDEN, [first, second]) or first in outputs
        if not (is_misplaced and outputs and second not in outputs):
            return None
    free = [name for name, each in named.items() if each.default is Parameter.empty and name not in args]
    if len(outputs) == 1:
        inputs = inputs or list(named)[:1]
        chosen = {inputs[0]: "inputs", outputs[0]: "outputs"}
        return {name: size for name, size in chosen.items() if name not in args}
    return dict(zip(free, ("inputs", "outputs"), strict=True)) if len(free) == 2 else None


def first_state(module: nn.Module, batch: int) -> tuple[Any, ...]:
    """What must follow the inputs in a call from rest: `init_hidden(batch)`, if `forward` cannot do without."""
    start = getattr(module, "init_hidden", None)
    if inspect.ismethod(start) and len(required(module.forward)) == 2 and inspect.signature(start).parameters:
        return (start(batch),)
    return ()


def required(function: Callable[..., Any]) -> list[str]:
    """The parameters that have no default."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [
        x.name
        for x in parameters
        if x.default is Parameter.empty and x.kind is Parameter.POSITIONAL_OR_KEYWORD
    ]


def is_cell(module: nn.Module) -> bool:
    """Whether it has weights and can be given a state beside its inputs, as `nn.GRUCell` can."""
    try:
        return len(inspect.signature(module.forward).parameters) > 1 and bool(list(module.parameters()))
    except ValueError:
        return False


def left_in_eval(module: nn.Module) -> tuple[str, ...]:
    """The parts that a freshly built module has in evaluation mode. If all is, only its frozen parts count."""

    def is_frozen(part: nn.Module) -> bool:
        return {weight.requires_grad for weight in part.parameters()} == {False}

    return tuple(
        name
        for name, part in module.named_modules()
        if name and not part.training and (module.training or is_frozen(part))
    )


def set_mode(module: nn.Module, training: bool) -> None:
    """`module.train(training)`, for modules whose own `train` takes no mode, or is a whole training loop."""
    own = {name: getattr(type(module), name) is not getattr(nn.Module, name) for name in ("train", "eval")}
    takes = {name: list(inspect.signature(getattr(module, name)).parameters.values()) for name in own}
    module.training = training
    for child in module.children():
        set_mode(child, training)
    is_switch = own["eval"] and not takes["eval"]
    if own["train"] and len(takes["train"]) == 1 and _is_mode(takes["train"][0]):
        module.train(training)
    elif training and is_switch and own["train"] and not takes["train"]:
        module.train()
    if is_switch and not training:
        module.eval()


def _is_mode(parameter: Parameter) -> bool:
    return parameter.name in ("mode", "training") or isinstance(parameter.default, bool)
