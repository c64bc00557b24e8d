"""The same global settings for every job, whatever ran in its process before."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from threadpoolctl import ThreadpoolController

from ..specs.runs import Resources
from ..storage.collector import OFTEN, collecting
from .gpus import release_memory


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
        # The command collects seldom, but a stage's garbage may hold large tensors.
        with _thread_pools(len(sys.modules)).limit(limits=threads), torch.enable_grad(), collecting(OFTEN):
            yield
    finally:
        torch.set_num_threads(outer_threads)
        torch.set_default_dtype(outer_dtype)
        if resources.gpus:
            release_memory()
