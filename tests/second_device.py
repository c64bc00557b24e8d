"""A stand-in for a GPU. It computes on the CPU, but refuses to mix devices as CUDA would.

It says nothing of CUDA's kernels or speed, and does not see into backward passes.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
CROSSING = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}  # These take tensors of any devices.


def _is_away(tensor):
    """The mark is on the storage, so that views and parameters share it."""
    has_storage = not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    return has_storage and getattr(tensor.untyped_storage(), "is_away", False)


def _tensors(*nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, Tensor)]


def _destination(name, args, kwargs):
    """The device that a call asks for, if any."""
    if name == "to" and len(args) > 1 and not isinstance(args[1], torch.dtype):
        if isinstance(args[1], Tensor):
            return DEVICE if _is_away(args[1]) else args[1].device
        return args[1]
    return "cpu" if name == "cpu" else kwargs.get("device")


class SecondDevice(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "zeros" and args == ((),):  # torch's optimizers count their steps so, on the CPU.
            kwargs = {"device": "cpu"} | kwargs
        given = _tensors(args, kwargs)
        is_away = any(map(_is_away, given))
        if is_away and function == Tensor.device.__get__:
            return DEVICE
        if is_away and name in ("numpy", "__array__"):
            raise TypeError("a tensor must come back to the CPU before NumPy can read it")
        if (destination := _destination(name, args, kwargs)) is not None:
            result, goes_away = function(*args, **kwargs), torch.device(destination) == DEVICE
            if (given or name == "as_tensor") and _is_away(result) != goes_away:
                result = result.clone()
            result.untyped_storage().is_away = goes_away
            return result
        if name in CROSSING:
            return function(*args, **kwargs)
        # An index may stay on the CPU, and so may a single number.
        operands = _tensors(args[0], args[2:]) if name in ("__getitem__", "__setitem__") else given
        if is_away and any(each.ndim and not _is_away(each) for each in operands):
            raise RuntimeError(f"{name} was given tensors on two devices")
        result = function(*args, **kwargs)
        for tensor in _tensors(result) if is_away else ():
            tensor.untyped_storage().is_away = True
        return result
