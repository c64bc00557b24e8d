"""Whether torch can use this machine's GPUs, and the settings under which a stage repeats on one."""

import gc
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

INSTALL = "pytorch.org/get-started has the command that installs one for your driver"
# Each has an `fp32_precision`: "ieee" is float32 in full, and "tf32" keeps 10 of its 23 bits.
PRODUCTS: list[Any] = [
    torch.backends.cuda.matmul,
    torch.backends.mkldnn.matmul,  # type: ignore[attr-defined]
    torch.backends.cudnn.conv,  # type: ignore[attr-defined]
    torch.backends.cudnn.rnn,
]


def gpu_fault() -> str | None:
    """Why torch cannot compute on a GPU here. If it can, this process keeps some of that GPU's memory."""
    if not torch.cuda.device_count():
        if torch.backends.cuda.is_built():
            return "torch finds no CUDA device; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        return f"torch {torch.__version__} is not a CUDA build ({INSTALL})"
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add(1).item()  # An old driver or card shows only in a kernel.
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot use CUDA: {cause}. It may need another build ({INSTALL})"
    return None


def lacks_repeatable_kernel(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and "does not have a deterministic implementation" in str(error)


@contextmanager
def repeatable_cuda(is_strict: bool = True) -> Iterator[None]:
    """Deterministic kernels, and float32 in full.

    If strict, an operation that has no such kernel raises. Attention chooses its own only then.
    """
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.cuda.init()  # Until then it has no generators to seed.
    cudnn = torch.backends.cudnn
    was = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    choices, precisions = (cudnn.benchmark, cudnn.deterministic), [each.fp32_precision for each in PRODUCTS]
    torch.use_deterministic_algorithms(True, warn_only=not is_strict)
    cudnn.benchmark, cudnn.deterministic = False, True
    _set_precisions(["ieee"] * len(PRODUCTS))
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(was[0], warn_only=was[1])
        cudnn.benchmark, cudnn.deterministic = choices
        _set_precisions(precisions)


def _set_precisions(precisions: Sequence[str]) -> None:
    """torch's older switches raise when they are read while they disagree. So they are set too, and never read."""
    on_gpu, on_cpu, in_cudnn, _ = precisions
    older = "medium" if on_cpu == "bf16" else "high" if on_gpu == "tf32" else "highest"
    torch.set_float32_matmul_precision(older)
    torch.backends.cudnn.allow_tf32 = in_cudnn == "tf32"
    for product, precision in zip(PRODUCTS, precisions, strict=True):
        product.fp32_precision = precision


def release_memory() -> None:
    """torch keeps freed blocks from other processes, such as a worker that shares the GPU."""
    gc.collect()
    with suppress(RuntimeError):  # After some errors, every call to CUDA raises.
        torch.cuda.empty_cache()
