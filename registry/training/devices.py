"""What a training has to know of the hardware."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ...errors import ModelsysWarning


def runs_ahead(device: torch.device) -> bool:
    """Whether work is only queued there, so that reading a number back makes the program wait."""
    return device.type != "cpu"


@contextmanager
def ready_for_bfloat16(device: torch.device) -> Iterator[None]:
    """Without the hardware, oneDNN's LSTM crashes; and on any GPU, cuDNN's may compute in float16 instead."""
    is_gpu = device.type == "cuda"
    library: Any = torch.backends.cudnn if is_gpu else torch.backends.mkldnn
    is_native = (
        torch.cuda.is_bf16_supported(False) if is_gpu else torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )
    if not is_native:
        message = f"this {device.type} has no bfloat16 hardware, so `precision: float32` would be faster"
        warnings.warn(message, ModelsysWarning, stacklevel=1)
    was_enabled = library.enabled
    library.enabled = was_enabled and is_native and not is_gpu
    try:
        yield
    finally:
        library.enabled = was_enabled
