"""Is a remembered position held on a ring of states, and does the ring turn when the rule says so?"""

from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize

from ...registry.component import Invalid, param, register
from ...registry.models.base import NeuralModel
from ...registry.models.sequence import SequenceNetwork
from ...registry.periods import Timing
from ...registry.tasks.modcog.rendering import render
from ...registry.tasks.modcog.rules import parse_rule
from ...registry.tasks.modcog.task import ModCog
from ...registry.tasks.modcog.trials import DECISION, DELAY, HALF, LONGEST_DELAY, RING
from ...registry.variables import Results, Variable, stack
from ..base import Analysis, Run
from ..general.dimensionality import principal_components

PUSH_STEPS = 10  # A push comes this many steps before the end of the longest trained delay.


@register("ring_attractor")
class RingAttractor(Analysis):
    """Show positions all round the ring, stretch the delay past any that was trained, and read the answer.

    The answer is the circular mean of the ring classes' probabilities at the last step. Chance error is
    4 positions. Snapping to the 16 classes gives 0.25, so a continuum shows as a smaller error, and as
    states that stay evenly spread where discrete attractors would gather them.

    Each state is also pushed, early in the delay, as far as the mean gap between neighbours: towards its
    neighbour, and in a random direction at right angles to that. A continuous attractor keeps the first
    push and loses the second. What is left of a push ten steps later is taken relative to the ring's radius.
    """

    version = 2
    needs_task = ModCog
    needs_model = NeuralModel
    outputs = {
        "rule": Variable("task", "rule"),
        "delay": Variable("delay", "delay", units="steps"),
        "error": Variable("mean error of the answer", "rule delay", units="positions"),
        "turn": Variable("mean turn of the answer", "rule delay", units="positions"),
        "drift": Variable("turn per step, past the longest trained delay", "rule", units="positions"),
        "drift_error": Variable("distance of the drift from the rule's", "rule", units="positions"),
        "evenness": Variable("lower quartile of the gaps between states, over their mean", "rule delay"),
        "along_kept": Variable("median share that is left of a push along the ring", "rule"),
        "across_kept": Variable("median share that is left of a push off the ring", "rule"),
        "plane_share": Variable("variance across positions in two components", "rule delay"),
        "norm": Variable("mean norm of the state", "rule delay"),
        "first_component": Variable("first principal component", "rule delay position"),
        "second_component": Variable("second principal component", "rule delay position"),
    }

    rules: tuple[str, ...] = param(("dlygo", "dlygointr", "dlygointl"), "The delayed reaches to probe.")
    positions: int = param(64, "Evenly spaced stimuli.", at_least=4)
    longest: int = param(30, "Longest delay, in steps.", above=LONGEST_DELAY)

    def check(self, task: ModCog, model: NeuralModel) -> None:
        model.require_contract(task, "'ring_attractor'", state=True)
        for name in self.rules:
            if name not in task.names or not name.startswith(("dlygo", "dlyanti")) or "seq" in name:
                raise Invalid(f"'{name}' must be dlygo, dlyanti or an int form, and in the battery", "rules")

    def check_under(self, intervention: Any) -> None:
        if isinstance(intervention, Timing) and intervention.is_timed:
            raise Invalid("the ring is probed on trials of its own, so a change must act at every step")

    def measure(self, run: Run[ModCog, SequenceNetwork]) -> Results:
        delays = np.arange(self.longest + 1)
        results = stack([self._probe(run, name, delays) for name in self.rules], {})
        return {"rule": self.rules, "delay": delays, **results}

    def _probe(self, run: Run[ModCog, SequenceNetwork], name: str, delays: np.ndarray) -> Results:
        places = np.arange(self.positions) * RING / self.positions
        interval = float(parse_rule(name).interval)
        classes, answers = 1 + np.arange(RING), places
        if run.task.style.published:
            # Its stimulus lies ahead of the answer by a radian a step, and its last position is class 0.
            interval, classes = -interval * HALF / np.pi, classes % RING
            answers = places + interval * self.longest
        states, logits, waiting = self._respond(run, name, answers)
        chances = logits[..., classes.tolist()].softmax(-1).double().cpu().numpy()  # (delay, position, class)
        moved = chances @ _phasor(np.arange(RING)) / _phasor(places)
        missed = _position(moved / _phasor(interval * delays)[:, None])
        turn = np.unwrap(_position(moved.mean(1)), period=RING)
        drift = np.polyfit(delays[LONGEST_DELAY:], turn[LONGEST_DELAY:], 1)[0]
        shape = stack([_shape_of(state) for state in states.double().cpu().numpy()], {})
        scores = {"error": np.abs(missed).mean(1), "turn": turn, "drift_error": abs(drift - interval)}
        pushes = _pushed(run, states[LONGEST_DELAY - PUSH_STEPS], waiting)
        return {"drift": drift, **scores, **shape, **pushes}

    def _respond(
        self, run: Run[ModCog, SequenceNetwork], name: str, places: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """For each delay and position, the state at the go cue and the last logits; and a delay's input."""
        task, network = run.task, run.model
        which = np.full(len(places), task.names.index(name))
        trials = task.draw(which, run.rng)._replace(a=places, ring=np.zeros_like(which))
        trials.epochs[:, DELAY] = self.longest
        inputs = task.pack(render(trials, task.style), which)["inputs"].unflatten(0, (-1, len(places)))
        onset, cue = trials.epochs[0, :DELAY].sum(), trials.epochs[0, :DECISION].sum()
        inputs = inputs.to(network.device)
        states = [network(inputs[:onset]).state]
        for now in inputs[onset:cue]:
            states.append(network.advance(states[-1], now))
        logits = [network(inputs[cue:], state=state).output[-1] for state in states]
        return torch.stack(states), torch.stack(logits), inputs[onset]


def _pushed(run: Run[ModCog, SequenceNetwork], states: torch.Tensor, waiting: torch.Tensor) -> Results:
    """What is left of two pushes on states (position, unit), which are in order round the ring."""

    def later(start: np.ndarray) -> np.ndarray:
        state = torch.from_numpy(start).to(states)
        for _ in range(PUSH_STEPS):
            state = run.model.advance(state, waiting)
        return state.double().cpu().numpy()

    before = states.double().cpu().numpy()
    after, gaps = later(before), np.roll(before, 1, axis=0) - before
    if not (
        np.isfinite(after).all() and np.ptp(after, axis=0).any()
    ):  # It has overflowed, or forgotten the position.
        return dict.fromkeys(["along_kept", "across_kept"], 0.0 if np.isfinite(after).all() else np.nan)
    along, random = normalize(gaps), run.rng.standard_normal(before.shape)
    across = normalize(random - along * (random * along).sum(1, keepdims=True))
    size, growth = np.linalg.norm(gaps, axis=1).mean(), np.sqrt(after.var(0).sum() / before.var(0).sum())
    return {
        name: np.median(np.linalg.norm(later(before + size * push) - after, axis=1)) / (size * growth)
        for name, push in {"along_kept": along, "across_kept": across}.items()
    }


def _phasor(position: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.pi * position / HALF)


def _position(phasor: np.ndarray) -> np.ndarray:
    return np.angle(phasor) * HALF / np.pi


def _shape_of(states: np.ndarray) -> Results:
    """The geometry of states (position, unit), which are in order round the ring."""
    norm = np.linalg.norm(states, axis=1).mean()
    gaps = np.linalg.norm(states - np.roll(states, 1, axis=0), axis=1)
    evenness, share, plane = np.nan if np.isnan(norm) else 0.0, np.nan, np.full((len(states), 2), np.nan)
    if 0 < gaps.mean() < np.inf:  # Otherwise the position is forgotten, or the activity has overflowed.
        pca = principal_components(states, 2)
        share, plane = pca.explained_variance_ratio_.sum(), pca.transform(states)
        evenness = np.quantile(gaps, 0.25) / gaps.mean()
    components = {"first_component": plane[:, 0], "second_component": plane[:, 1]}
    return {"norm": norm, "evenness": evenness, "plane_share": share, **components}
