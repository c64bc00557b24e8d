"""What a model component promises."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch

from ...errors import suggest
from ..component import Component, Invalid
from ..streams import global_streams
from ..tasks.base import Task
from ..unwritten import unwritten
from .network import Network
from .sequence import SequenceNetwork, check_contract

Weights = Mapping[str, np.ndarray]


class Model(Component, kind="model"):
    """An architecture. `build` makes the object that is trained and analysed."""

    accepts: ClassVar[tuple[type, ...]]  # The task interfaces that it can serve.
    is_pretrained: ClassVar[bool] = False  # If so, its untouched weights are not copied into the store.

    def build(self, task: Any) -> Any:
        raise unwritten(self, "build")

    def check(self, task: Task) -> None:
        """Raise `Invalid` if this model cannot do the task. It runs before any work, so keep it cheap."""
        interface = task.interface()
        if not isinstance(interface, self.accepts):
            wanted = " or ".join(accepted.__name__.lower() for accepted in self.accepts)
            raise Invalid(
                f"the model '{self.type_name}' takes {wanted}, but the task '{task.type_name}' "
                f"gives {type(interface).__name__.lower()}",
                "type",
            )

    def check_trainable(self) -> None:
        """Raise `Invalid` if gradients cannot train this model as it is set up."""

    def adapted(self, task: Task) -> Self:
        """This component as it counts in the keys of runs on `task`."""
        return self

    def own_steps(self) -> tuple[int, ...]:
        """The checkpoints that a pretrained model brings, which serve where the training keeps none."""
        return ()

    def at_step(self, step: int) -> Self:
        """The component for one of `own_steps`."""
        raise unwritten(self, "at_step")

    def create(self, task: Task, device: torch.device | str = "cpu") -> Any:
        """`build`, with initial weights drawn from the task's seed: on the CPU, so alike on any device."""
        with global_streams(task.seed, "weights"), torch.device("cpu"):
            built = self.build(task)
        return built.to(device).eval() if isinstance(built, torch.nn.Module) else built

    def weights(self, built: Any) -> Weights:
        """What training changed, as arrays for the store."""
        return {}

    def restore(self, built: Any, weights: Weights) -> None:
        """Undo `weights`."""


class NeuralModel(Model):
    """A model that builds a `Network`: it trains by gradient and exposes activations."""

    def build(self, task: Any) -> Network:
        raise unwritten(self, "build")

    def check(self, task: Task) -> None:
        super().check(task)
        task.check_model(self)

    def require_contract(self, task: Task, user: str, state: bool = False) -> None:
        """Raise `Invalid` unless this builds a sound `SequenceNetwork`, with a state if `user` needs one."""
        network, signals = self.create(task), task.interface()
        if not isinstance(network, SequenceNetwork):
            raise Invalid(
                f"{user} needs a network that subclasses modelsys.SequenceNetwork, and "
                f"{type(network).__name__} does not",
                "type",
            )
        if state and network.state_size is None:
            raise Invalid(
                f"{user} needs a network with a state, and {type(network).__name__} sets no `state_size`",
                "type",
            )
        with global_streams(0, "trial pass"):
            check_contract(network, signals.inputs, signals.outputs, signals.start)

    def require_recurrent_weight(self, task: Task, user: str) -> int:
        """The same for a network whose state feeds itself through one matrix. Returns the number of its units."""
        self.require_contract(task, user, state=True)
        network = self.create(task)
        if network.recurrent_weight().shape != (network.state_size,) * 2:
            raise Invalid(
                f"{user} needs a recurrent matrix with a row and a column for each unit of the state", "type"
            )
        return network.state_size

    def sites(self) -> tuple[str, ...]:
        """The network's activation sites. Analyses read the last unless told otherwise."""
        raise unwritten(self, "sites")

    def site_named(self, name: str | None) -> str:
        sites = self.sites()
        if name is not None and name not in sites:
            raise Invalid(f"the model has no site '{name}'. {suggest(name, sites)}", "site")
        return name or sites[-1]

    def check_editable(self, site: str) -> None:
        """Raise `Invalid` if an edit at this site would not act as a change of those units does."""

    def weights(self, built: Network) -> Weights:
        # NumPy has no bfloat16; float32 holds every such value exactly.
        return {
            name: (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy()
            for name, value in built.state_dict().items()
        }

    def restore(self, built: Network, weights: Weights) -> None:
        built.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})
