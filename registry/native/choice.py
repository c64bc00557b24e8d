"""Whether work takes the native path or torch's. The recipe and the processor decide, never a timing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import attrs
import torch

from .kernel import Kernel
from .library import Library, Unavailable, load, runnable_builds
from .rule import Workload


@attrs.frozen
class Path:
    """How a model is computed, and why. It is native if it has a `library`."""

    reason: str
    library: Library | None = None
    kernel: type[Kernel] | None = None  # Set if the recipe suits one, even where no library may be used.
    fewest_trials: int = attrs.field(default=1, eq=False)  # In a pass that the kernel is to make.

    @property
    def name(self) -> str:
        return f"native ({self.library.build})" if self.library else "torch"

    @property
    def identity(self) -> str:
        """Paths that agree in this give the same bits."""
        return f"{self.name} {self.library.digest}" if self.library else self.name

    def __str__(self) -> str:
        return f"{self.name}, because {self.reason}"


@attrs.frozen
class _Setting:
    obstacle: str | None = None
    taken: list[Path] = attrs.Factory(list)


_SETTING: ContextVar[_Setting | None] = ContextVar("native setting", default=None)
_RUNNING: ContextVar[Kernel | None] = ContextVar("native kernel", default=None)


@contextmanager
def unless(obstacle: str | None) -> Iterator[list[Path]]:
    """A block in which the native path is closed, if there is an `obstacle`. Yields the paths that it takes."""
    outer = _SETTING.get() or _Setting()
    token = _SETTING.set(setting := _Setting(obstacle or outer.obstacle))
    try:
        yield setting.taken
    finally:
        _SETTING.reset(token)
        outer.taken.extend(setting.taken)


@contextmanager
def without_native() -> Iterator[None]:
    """A block in which everything is computed by torch."""
    with unless("the native library is switched off"):
        yield


def choose(architecture: Any, describe: Callable[[], Workload], device: str = "cpu") -> Path:
    """`describe` is called only for a model that the library has."""
    kernel = vars(type(architecture)).get("native_kernel")
    if kernel is None:
        is_subclass = hasattr(architecture, "native_kernel")
        return Path(
            "the model is a subclass, which may compute something else"
            if is_subclass
            else "the library has no form of this model"
        )
    if device != "cpu":
        return Path("the run is on a GPU")
    if torch.get_default_dtype() != torch.float32:
        return Path("the weights are not float32")
    workload, build = describe(), runnable_builds()[0]
    if reason := kernel.obstacle(architecture, workload.interface):
        return Path(reason)
    if reason := workload.obstacle(costs := kernel.costs(architecture, workload.interface), build):
        return Path(reason)
    if reason := (_SETTING.get() or _Setting()).obstacle:
        return Path(reason, kernel=kernel)
    try:
        library = load(build)
    except Unavailable as error:
        return Path(str(error), kernel=kernel)
    part = "the model and its loss" if workload.is_fused else "the model, though not its loss"
    reason = f"the library has {part}, and is faster at this size"
    return Path(reason, library, kernel, workload.fewest_trials(costs, build))


@contextmanager
def taking(path: Path, network: Any) -> Iterator[Kernel | None]:
    """A block in which the passes of this one network go by that path, as far as its kernel can make them."""
    if setting := _SETTING.get():
        setting.taken.append(path)
    kernel = path.kernel(path.library, network, path.fewest_trials) if path.kernel and path.library else None
    token = _RUNNING.set(kernel)
    try:
        yield kernel
    finally:
        _RUNNING.reset(token)


def kernel_for(network: Any) -> Any:
    """The kernel that may make this network's next pass, or None."""
    kernel = _RUNNING.get()
    return kernel if kernel is not None and kernel.network is network and kernel.is_usable() else None


def reading(architecture: Any, network: Any, interface: Any, batch_size: int) -> AbstractContextManager[Any]:
    """For an analysis that sends many batches of about this size through a network, and trains nothing."""
    workload = Workload(interface=interface, batch_size=batch_size, threads=torch.get_num_threads())
    return taking(choose(architecture, lambda: workload, str(network.device)), network)
