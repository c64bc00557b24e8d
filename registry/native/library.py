"""Loading the build that suits this processor, and the layout of what its C functions take."""

import ctypes
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import Tensor

from .compiling import COMMAND, HERE, LANES, file_name, source_digest

DONE, OUT_OF_RANGE, OUT_OF_MEMORY = range(3)  # What a C function returns.


class Unavailable(Exception):
    """There is no library to load. The message says why."""


@attrs.frozen
class Library:
    build: str  # Such as avx2.
    digest: str  # Of its sources.
    functions: ctypes.CDLL

    @classmethod
    def at(cls, file: Path, build: str) -> "Library":
        return cls(build, source_digest(), ctypes.CDLL(str(file)))

    def call(self, function: str, *arguments: Any) -> bool:
        """False if it did nothing, because a token or a label is out of range."""
        status = getattr(self.functions, function)(*map(ctypes.byref, arguments))
        if status == OUT_OF_MEMORY:
            raise MemoryError(f"the native {function} could not get the memory for this batch")
        return status == DONE


def runnable_builds() -> list[str]:
    """Widest first. torch has asked the processor, and heeds `ATEN_CPU_CAPABILITY`."""
    builds, capability = list(reversed(LANES)), torch.backends.cpu.get_cpu_capability().lower()
    return builds[builds.index(capability if capability in builds else "portable") :]


@cache
def load(build: str | None = None, folder: Path = HERE) -> Library:
    """By default, the widest build that this processor can run."""
    build = build or runnable_builds()[0]
    if not (file := folder / file_name(build)).exists():
        state = "is older than its sources" if any(folder.glob(f"kernels-{build}-*.so")) else "is not built"
        raise Unavailable(f"the native library {state}; with a C++ compiler installed, run `{COMMAND}`")
    try:
        return Library.at(file, build)
    except OSError as error:
        raise Unavailable(f"the native library cannot be loaded ({error})") from error


def fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


def address(tensor: Tensor | None) -> int | None:
    """Its caller keeps the tensor alive, and has made sure that it is contiguous."""
    return None if tensor is None else tensor.data_ptr()


def addresses(tensors: Iterable[Tensor | None]) -> ctypes.Array[ctypes.c_void_p]:
    found = list(map(address, tensors))
    return (ctypes.c_void_p * len(found))(*found)
