"""A recurrent network as a player. It plays without gradients, and its inputs are then replayed with them."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from ...models.recurrent import RecurrentNetwork
from ...models.sequence import SequenceNetwork, Trace
from ...periods import Timeline
from .loop import PERIODS, STEPS, Player, Rollout, Script, play


def network_player(network: SequenceNetwork, streams: int, state: Tensor | None = None) -> Player:
    if (
        type(network) is RecurrentNetwork
        and network.mask is None
        and not network.edits
        and _is_finite(network)
    ):
        options = network.options
        if (
            (options.cell, options.activation) == ("plain", "tanh")
            and options.bias
            and not options.extensions
        ):
            return tanh_player(
                network, torch.zeros(streams, options.units, device="cpu") if state is None else state
            )
    return any_player(network, state)


def _is_finite(network: SequenceNetwork) -> bool:
    """Otherwise it must play through torch, where undefined outputs are noticed."""
    return all(weight.isfinite().all() for weight in network.parameters())


def _timed(network: SequenceNetwork, place: np.ndarray) -> AbstractContextManager[None]:
    """For a pass over these places (time, stream) of a script. Every trial offers the same steps."""
    if network.clock is None:
        return nullcontext()
    periods = {name: marks[:, None] for name, marks in PERIODS.items()}
    return network.clock.following(Timeline(periods, (place % STEPS, np.zeros_like(place))))


def any_player(network: SequenceNetwork, state: Tensor | None) -> Player:
    def respond(inputs: np.ndarray, place: np.ndarray) -> np.ndarray:
        nonlocal state
        with torch.no_grad(), _timed(network, place[None]):
            logits, state = network.step(given := network.as_input(inputs), state)
            return logits.to(given).softmax(1).cpu().numpy()[:, 1]

    return respond


def tanh_player(network: RecurrentNetwork, state: Tensor) -> Player:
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


def replay(network: SequenceNetwork, rollout: Rollout, state: Tensor | None = None) -> Trace:
    """A network's `Trace` on the inputs of a rollout, whether its own or another player's."""
    with _timed(network, rollout.place):
        return network(network.as_input(rollout.inputs), state=state)


def played_activity(network: SequenceNetwork, site: str, script: Script) -> tuple[Rollout, np.ndarray]:
    """Let the network play, and return its activity (time, stream, units) too."""
    player, steps = network_player(network, len(script.trials)), []
    if not network.edits:
        rollout = play(player, script)
        with torch.no_grad(), network.recording(site) as recorded:
            replay(network, rollout)
        return rollout, recorded[site].cpu().numpy()

    def respond(inputs: np.ndarray, place: np.ndarray) -> np.ndarray:  # A replay would draw other noise.
        with network.recording(site) as recorded:
            p_right = player(inputs, place)
        steps.append(recorded[site].reshape(len(inputs), -1).cpu().numpy())
        return p_right

    return play(respond, script), np.stack(steps)
