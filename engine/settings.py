"""The same global settings for every job, whatever ran in its process before."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache

import torch
from threadpoolctl import ThreadpoolController

from ..specs.runs import Resources


@lru_cache(maxsize=1)
def _thread_pools(_modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


@contextmanager
def isolated(resources: Resources) -> Iterator[None]:
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which has to be loaded to be limited.)

    threads, outer_threads, outer_dtype = (
        math.ceil(resources.cpus),
        torch.get_num_threads(),
        torch.get_default_dtype(),
    )
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    try:
        with (
            _thread_pools(len(sys.modules)).limit(limits=threads),
            torch.enable_grad(),
            _repeatable_cuda() if resources.gpus else nullcontext(),
        ):
            yield
    finally:
        torch.set_num_threads(outer_threads)
        torch.set_default_dtype(outer_dtype)


@contextmanager
def _repeatable_cuda() -> Iterator[None]:
    """Deterministic kernels where torch has them, and float32 in full."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.cuda.init()  # Until then it has no generators to seed.
    was = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    precision = torch.get_float32_matmul_precision()
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.set_float32_matmul_precision("highest")
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(was[0], warn_only=was[1])
        torch.set_float32_matmul_precision(precision)
