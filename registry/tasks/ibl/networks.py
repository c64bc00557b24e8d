"""A recurrent network as a player. It plays without gradients, and its inputs are then replayed with them."""

from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from .loop import Player, Rollout


def network_player(network: Any, streams: int, state: Tensor | None = None) -> Player:
    state = network.readout.weight.new_zeros(streams, network.state_size) if state is None else state
    options = network.options
    is_usual = (options.cell, options.activation) == ("plain", "tanh") and options.bias and not network.edits
    return (tanh_player if is_usual and network.mask is None else any_player)(network, state)


def any_player(network: Any, state: Tensor) -> Player:
    like = network.readout.weight

    def respond(inputs: np.ndarray, place: np.ndarray) -> np.ndarray:
        nonlocal state
        with torch.inference_mode():
            state = network.advance(state, torch.from_numpy(inputs).to(like))
            return network.read(state)[0].to(like).softmax(1).cpu().numpy()[:, 1]

    return respond


def tanh_player(network: Any, state: Tensor) -> Player:
    """The paper's network in NumPy. At 50 units, the cost of calling torch is most of `any_player`'s time."""
    weights = {name: value.cpu().numpy().T.copy() for name, value in network.state_dict().items()}
    recurrent, feed, bias = weights["recurrent.weight"], weights["input.weight"], weights["input.bias"]
    readout, offset = np.diff(weights["readout.weight"])[:, 0], np.diff(weights["readout.bias"])
    hidden = state.to(network.readout.weight).cpu().numpy()

    def respond(inputs: np.ndarray, place: np.ndarray) -> np.ndarray:
        nonlocal hidden
        hidden = np.tanh(hidden @ recurrent + inputs @ feed + bias)
        return expit(hidden @ readout + offset)

    return respond


def replay(network: Any, rollout: Rollout, state: Tensor | None = None) -> Any:
    """A network's `Trace` on the inputs of a rollout, whether its own or another player's."""
    return network(torch.from_numpy(rollout.inputs).to(network.readout.weight), state=state)
