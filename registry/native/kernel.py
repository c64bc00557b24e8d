"""What the kernels share: reading a network's weights, and standing in for its passes under autograd."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .agreement import require_agreement
from .library import Library, addresses
from .rule import Costs

Tensors = Sequence[Tensor | None]
Table = ctypes.Array[ctypes.c_void_p]  # For each layer: its weight, its bias, and their gradients.


class Part(NamedTuple):
    """A layer, with the class and the weight's shape that a kernel takes it to have."""

    module: nn.Module | None
    kind: type
    shape: tuple[int, ...] | None  # None if it has no weight.
    is_last: bool = False  # Torch can apply it after the kernel's pass, so it may have hooks.


class Kernel:
    """A network's native form. Its methods return None for a pass that they leave to torch."""

    def __init__(self, library: Library, network: Any, fewest_trials: int = 1) -> None:
        self.library, self.network, self.fewest_trials = library, network, fewest_trials
        self.is_checked = self._is_forward_checked = self._is_aside = False

    @staticmethod
    def obstacle(architecture: Any, interface: Any) -> str | None:
        """Why this model is left to torch whatever the batch, if it is."""
        raise NotImplementedError

    @staticmethod
    def costs(architecture: Any, interface: Any) -> Costs:
        raise NotImplementedError

    def parts(self) -> list[Part]:
        """In the order of the C function's table."""
        raise NotImplementedError

    def is_as_built(self) -> bool:
        """Whether all that is not among its `parts` is as the architecture made it."""
        raise NotImplementedError

    def add_gradients(self, objective: Any, table: Table, weight: float) -> dict[str, float] | None:
        """Those of `weight` times a task's loss, with the network's penalty. Returns the loss and its terms."""
        raise NotImplementedError

    def is_usable(self) -> bool:
        """Whether the network is just what its architecture builds, and nothing watches or transforms a pass."""
        if (
            self._is_aside
            or self.network.is_any_watched
            or self.network.clock
            or torch.is_autocast_enabled("cpu")
        ):
            return False
        if torch.nn.modules.module._has_any_global_hook():
            return False
        if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
            return False
        try:
            return self.is_as_built() and all(map(_is_as_expected, self.parts()))
        except AttributeError:  # A layer has been removed.
            return False

    def is_whole(self) -> bool:
        """Whether its parts are all that the network has, so that a pass need not go through the network at all."""
        network = self.network
        if not (self.is_usable() and is_untouched(network, type(network))):
            return False
        if not all(is_untouched(part.module, part.kind) for part in self.parts() if part.module):
            return False
        if any(hasattr(type(network), name) and callable(each) for name, each in vars(network).items()):
            return False  # One of its methods has been replaced.
        own = {id(weight) for part in self.parts() if part.module for weight in part.module.parameters()}
        return own == set(map(id, network.parameters()))

    def weights(self) -> list[Tensor | None]:
        """Each part's weight and bias."""
        return [getattr(part.module, name, None) for part in self.parts() for name in ("weight", "bias")]

    @contextmanager
    def aside(self) -> Iterator[None]:
        """A block in which torch makes the passes."""
        self._is_aside = True
        try:
            yield
        finally:
            self._is_aside = False

    def differentiable(self, work: "Pass") -> Tensors | None:
        """The outputs of a pass. The first with gradients, and the first without, are checked against torch's."""
        if not (torch.is_grad_enabled() and any(each.requires_grad for each in self.network.parameters())):
            return self._without_gradients(work)
        if not self.is_checked:
            self._check(work)
        return self._through_autograd(work)

    def _without_gradients(self, work: "Pass") -> Tensors | None:
        weights = self.weights()  # Some are made for the occasion, and must outlive the call.
        outputs = work.forward(table_of(weights))
        if outputs is not None and not (self._is_forward_checked or self.is_checked):
            require_agreement(outputs, lambda: self._by_torch(work), list(self.network.parameters()))
            self._is_forward_checked = True
        return outputs

    def _by_torch(self, work: "Pass") -> Tensors:
        with self.aside():
            return work.by_torch(self.weights())

    def _through_autograd(self, work: "Pass") -> Tensors | None:
        weights = self.weights()
        if (outputs := work.forward(table_of(weights))) is None:
            return None
        return _Differentiated.apply(self, work, outputs, *weights)

    def _check(self, work: "Pass") -> None:
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]

        def answers(outputs: Any) -> Tensors:
            generator = torch.Generator().manual_seed(0)
            given = [torch.randn(each.shape, generator=generator) for each in outputs]
            return [*outputs, *torch.autograd.grad(outputs, trained, given, allow_unused=True)]

        if (outputs := self._through_autograd(work)) is not None:
            require_agreement(answers(outputs), lambda: answers(self._by_torch(work)), trained)
            self.is_checked = True


class Pass(NamedTuple):
    """One pass on given inputs, in the three forms that autograd needs."""

    forward: Callable[[Table], Tensors | None]
    # Given the outputs' gradients, it adds to the table's. It returns the numbers of the layers that took no part.
    backward: Callable[[Table, Tensors], Sequence[int]]
    by_torch: Callable[[Tensors], Sequence[Tensor]]  # Given the kernel's `weights`.


class _Differentiated(torch.autograd.Function):
    """The backward pass goes forwards again, a few trials at a time, so nothing has to be kept for it."""

    @staticmethod
    def forward(ctx: Any, kernel: Kernel, work: Pass, outputs: Tensors, *weights: Tensor | None) -> Tensors:
        ctx.kernel, ctx.work = kernel, work
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*weights)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *given: Tensor | None) -> Tensors:
        weights = ctx.saved_tensors
        if torch.is_grad_enabled():  # The gradient is itself to be differentiated.
            return None, None, None, *_second_order(ctx.kernel, ctx.work, weights, given)
        gradients = [None if each is None else torch.zeros_like(each) for each in weights]
        given = tuple(None if each is None else each.contiguous() for each in given)
        if all(each is None for each in given):
            return [None] * (3 + len(weights))
        for layer in ctx.work.backward(table_of(weights, gradients), given):
            gradients[2 * layer : 2 * layer + 2] = None, None  # With zeros, an optimizer would decay them.
        return None, None, None, *gradients


def _second_order(kernel: Kernel, work: Pass, weights: Tensors, given: Tensors) -> Tensors:
    """By torch. A weight that two layers share gets its whole gradient at the first."""
    trained = {id(each): each for each in weights if each is not None and each.requires_grad}
    with kernel.aside():
        pairs = [pair for pair in zip(work.by_torch(weights), given, strict=True) if pair[1] is not None]
    outputs, upstream = zip(*pairs, strict=True)
    found = torch.autograd.grad(outputs, [*trained.values()], upstream, create_graph=True, allow_unused=True)
    by_weight = dict(zip(trained, found, strict=True))
    return [by_weight.pop(id(each), None) for each in weights]


def table_of(weights: Tensors, gradients: Tensors | None = None) -> Table:
    gradients = gradients or [None] * len(weights)
    return addresses(
        each for i in range(0, len(weights), 2) for each in (*weights[i : i + 2], *gradients[i : i + 2])
    )


def is_plain(tensor: Any, dtype: torch.dtype = torch.float32) -> bool:
    """Whether C could read it, once it is contiguous."""
    return (
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.dtype == dtype
        and tensor.is_cpu
        and tensor.layout == torch.strided
    )


def is_untouched(module: nn.Module, kind: type) -> bool:
    hooks = (
        module._forward_hooks,
        module._forward_pre_hooks,
        module._backward_hooks,
        module._backward_pre_hooks,
    )
    return type(module) is kind and not any(hooks) and "forward" not in vars(module)


def _is_as_expected(part: Part) -> bool:
    if part.module is None:
        return True
    if not (type(part.module) is part.kind if part.is_last else is_untouched(part.module, part.kind)):
        return False
    if part.shape is None:
        return True
    weight, bias = part.module.weight, getattr(part.module, "bias", None)
    return _fits(weight, part.shape) and (bias is None or _fits(bias, part.shape[:1]))


def _fits(tensor: Any, shape: tuple[int, ...]) -> bool:
    return is_plain(tensor) and tensor.shape == shape and tensor.is_contiguous()
