"""The task: how its trials are drawn, and how a network is trained on it."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ...component import Invalid, param, register
from ...models.base import NeuralModel
from ...models.sequence import SequenceNetwork
from ...undefined import undefined_metrics
from ...variables import Results, Variable, Variables
from ..base import Losses, Observation, Scored, Signals, Step, Task
from ..drawing import conditions_in
from .loop import BLANKS, LOOKS, PERIODS, STEPS, Player, Position, Rollout, Script, play
from .networks import network_player, played_activity, replay

SHORTEST_BLOCK, LONGEST_BLOCK = 20, 100
SWITCH = 0.02  # The hazard of a block's end, between those limits.


class Strategy(Protocol):
    """One who plays by a rule, with no network."""

    def player(self, script: Script) -> Player: ...


Contestant = SequenceNetwork | Strategy
Participant: TypeAlias = (
    Contestant | pd.DataFrame
)  # An animal has played already, and comes as its trial table.


@register("ibl")
class IBL(Task[SequenceNetwork]):
    """Say which side a noisy stimulus is on, while uncued blocks favour one side (Schaeffer et al., 2020).

    The inputs are the two sides' observations and the last reward. A trial ends once the model gives a
    side a probability above 0.9, so the model sets its own pace. A batch is `batch_size` streams.
    """

    metrics = {
        "accuracy": Variable("share of trials that are correct"),
        "steps_per_trial": Variable("length of a trial", units="steps"),
    }
    latents = ("block", "side", "contrast")
    trial_conditions = latents
    periods = tuple(PERIODS)

    concordance: float = param(0.8, "Chance of a stimulus on its block's side.", at_least=0.5, below=1)
    contrasts: tuple[float, ...] = param((0, 0.5, 1, 1.5, 2, 2.5), "In units of the noise's SD.", at_least=0)
    objective: Literal["published", "cross_entropy"] = param(
        "published", "`published` is minus the probability of the true side, not its logarithm."
    )
    window: int | None = param(100, "Steps in an update; null for whole episodes of `blocks`.", at_least=1)
    windows: int = param(8, "Updates for which streams carry on before fresh ones start.", at_least=1)
    blocks: int = param(4, "Blocks in an episode, when there is no window.", at_least=1)
    test_streams: int = param(100, "Streams in an evaluation or analysis.", at_least=1)
    test_trials: int = param(400, "Trials in each of them.", at_least=1)

    def __attrs_post_init__(self) -> None:
        if not any(self.contrasts):
            raise Invalid("at least one contrast must be above 0", "contrasts")

    def interface(self) -> Signals:
        return Signals(3, 2)

    @property
    def takes_logits(self) -> bool:  # type: ignore[override]
        return True

    def check_model(self, model: NeuralModel) -> None:
        model.require_contract(self, f"the closed loop of the task '{self.type_name}'", state=True)

    def script(self, streams: int, trials: int | None, rng: np.random.Generator) -> Script:
        """Draw streams of so many trials, or of `blocks` whole blocks."""
        sizes = np.arange(SHORTEST_BLOCK, LONGEST_BLOCK + 1)
        chances, blocks = (1 - SWITCH) ** sizes, trials // SHORTEST_BLOCK + 1 if trials else self.blocks
        ends = rng.choice(sizes, (streams, blocks), p=chances / chances.sum()).cumsum(1)
        lengths = np.full(streams, trials) if trials else ends[:, -1]
        switches = (np.arange(lengths.max())[:, None] >= ends[:, None]).sum(-1)
        block = 1 - 2 * ((switches + rng.integers(2, size=(streams, 1))) % 2)
        side = np.where(rng.random(block.shape) < self.concordance, block, -block)
        contrast = rng.choice(np.array(self.contrasts, float), block.shape)
        means = contrast[..., None, None] * (side[..., None, None] == [-1, 1])
        observations = np.zeros((*block.shape, STEPS, 2), np.float32)
        observations[:, :, BLANKS:] = means + rng.standard_normal((*block.shape, LOOKS, 2), np.float32)
        return Script(block, side, contrast, observations, lengths)

    def test(self, model: Contestant, rng: np.random.Generator) -> Rollout:
        """Let a network or an actor play the test streams."""
        script = self.script(self.test_streams, self.test_trials, rng)
        if isinstance(model, SequenceNetwork):
            return play(network_player(model, self.test_streams), script)
        return play(model.player(script), script)

    def trials(self, model: Participant, rng: np.random.Generator) -> pd.DataFrame:
        """The trial table of a network, of an actor, or of a recording, which is one already."""
        return model if isinstance(model, pd.DataFrame) else self.test(model, rng).table()

    @undefined_metrics
    def evaluate(self, network: Participant, rng: np.random.Generator) -> Results:
        return _scores(self.trials(network, rng))

    def condition_metrics(self) -> Variables:
        return {**self.metrics, "chose_right": Variable("share of choices that are to the right")}

    def evaluate_by(
        self, network: Participant, by: Sequence[str], rng: np.random.Generator
    ) -> Iterator[Scored]:
        table = self.trials(network, rng)
        for condition, rows in conditions_in([table[name].to_numpy() for name in by]).items():
            choices = (own := table.iloc[rows])["choice"]
            yield condition, len(own), {**_scores(own), "chose_right": (choices[choices != 0] > 0).mean()}

    def observe(
        self, network: SequenceNetwork, site: str, size: int, rng: np.random.Generator
    ) -> Observation:
        streams = -(-size // self.test_trials)
        rollout, activity = played_activity(network, site, self.script(streams, -(-size // streams), rng))
        latents = {
            name: rollout.rows(rollout.per_step(getattr(rollout.script, name))) for name in self.latents
        }
        time = rollout.rows(rollout.place) % STEPS
        periods = {name: marks[time] for name, marks in PERIODS.items()}
        return Observation(
            rollout.rows(activity), latents, None, rollout.trial_of_rows(), time, latents, periods
        )

    def training_loss(self, network: SequenceNetwork, step: Step) -> Losses:
        return {"loss": self.loss_of(*self.next_window(network, step))}

    def next_window(self, network: SequenceNetwork, step: Step) -> tuple[Rollout, Tensor]:
        """Play on from where the streams stood, then replay that in one pass for logits with gradients."""
        carry = step.carry
        if self.window is None or carry.get("windows_left", 0) == 0:
            trials = self.window and self.window * self.windows // (BLANKS + 1) + 1
            carry.clear()
            script = self.script(step.batch_size, trials, step.rng)
            carry.update(script=list(map(torch.from_numpy, script)), windows_left=self.windows)
        script = Script(*(part.numpy() for part in carry["script"]))
        start = Position(*(part.numpy() for part in carry["position"])) if "position" in carry else None
        state = carry["state"].to(network.device) if "state" in carry else None
        rollout = play(network_player(network, step.batch_size, state), script, self.window, start)
        trace = replay(network, rollout, state)
        carry.update(position=list(map(torch.from_numpy, rollout.end)), state=trace.state.detach())
        carry["windows_left"] -= 1
        return rollout, trace.output

    def loss_of(self, rollout: Rollout, logits: Tensor) -> Tensor:
        """Summed over the observation steps, and divided by the number of all steps."""
        side = torch.from_numpy(rollout.per_step(rollout.script.side)).to(logits.device)
        margin = side * (logits[..., 1] - logits[..., 0])
        score = margin.sigmoid() if self.objective == "published" else torch.nn.functional.logsigmoid(margin)
        return -(score * torch.from_numpy(rollout.observing).to(logits.device)).sum() / rollout.live.sum()


def _scores(trials: pd.DataFrame) -> Results:
    steps = trials["steps"].mean() if "steps" in trials else np.nan
    return {"accuracy": (trials["choice"] == trials["side"]).mean(), "steps_per_trial": steps}
