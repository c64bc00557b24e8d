"""Path integration: a training step, the grid scorer and the walk, each beside a plain baseline."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
import torch
from harness import Comparison, Share, cpu_seconds, show
from scipy import ndimage, signal

from modelsys.analyses.grids.autocorrelation import INNER_RADIUS, RINGS
from modelsys.analyses.grids.maps import smooth
from modelsys.analyses.grids.scores import grid_scores
from modelsys.registry.models.recurrent import RNN
from modelsys.registry.tasks.navigation.path_integration import PathIntegration
from modelsys.registry.tasks.navigation.place_cells import DifferenceOfSoftmaxes
from modelsys.registry.tasks.navigation.walks import forage
from modelsys.registry.training.gradient import Gradient

MAPS, SLOW_MAPS = 1024, 16  # The slow scorers get a sample, and their time is scaled up.


def plain_training(updates: int, units: int = 256, cells: int = 256, batch: int = 64, steps: int = 8) -> None:
    """The loop that one would write first: torch.nn.RNN, with walks and targets made for each batch."""
    rng, centres = np.random.default_rng(0), 2.2 * torch.rand(cells, 2) - 1.1
    encoder, readout = torch.nn.Linear(cells, units, bias=False), torch.nn.Linear(units, cells, bias=False)
    rnn = torch.nn.RNN(2, units, nonlinearity="relu", bias=False)
    optimizer = torch.optim.Adam([*encoder.parameters(), *rnn.parameters(), *readout.parameters()])
    for _ in range(updates):
        positions = torch.tensor(forage(2.2, steps, 0.04, batch, rng), dtype=torch.float32)
        squared = ((positions[:, :, None] - centres) ** 2).sum(-1) / (2 * 0.12**2)
        codes = torch.softmax(-squared, -1) - torch.softmax(-squared / 4, -1)
        codes = codes + codes.min(-1, keepdim=True).values.abs()
        codes = codes / codes.sum(-1, keepdim=True)
        hidden, _ = rnn(positions.diff(dim=0), encoder(codes[:1]))
        loss = -(codes[1:] * readout(hidden).log_softmax(-1)).sum(-1).mean()
        optimizer.zero_grad()
        (loss + 1e-4 * (rnn.weight_hh_l0**2).sum()).backward()
        optimizer.step()


def our_training(
    updates: int, size: int = 256, cells: int = 256, batch: int = 64, steps: int = 8, **options
) -> None:
    task = PathIntegration(steps=steps, dt=0.04, readout=DifferenceOfSoftmaxes(cells=cells))
    Gradient(steps=updates, batch_size=batch, **options).train(task, RNN(units=size, recurrent_penalty=1e-4))


def training_comparisons() -> Iterator[Comparison | Share]:
    updates = 200
    baseline = cpu_seconds(lambda: plain_training(updates))
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported()
    for precision, target in [("float32", 1.5), *[("bfloat16", 2.0)] * has_bfloat16]:
        yield Comparison(
            name=f"Path-integration update, laptop size, {precision}",
            ours=1e3 * cpu_seconds(lambda: our_training(updates, precision=precision)) / updates,  # noqa: B023
            baseline=1e3 * baseline / updates,
            unit="ms",
            against="a `torch.nn.RNN` loop with NumPy walks, float32",
            target=target,
        )
    updates, units, cells, batch, steps = 8, 1024, 512, 200, 20
    matrix = torch.rand(2048, 2048)
    yield Share(
        name="Path integration, paper size",
        seconds=cpu_seconds(lambda: our_training(updates, units, cells, batch, steps), 2) / updates,
        # Three products (forward, and two gradients) for the recurrence and the readout; two for the encoder.
        operations=2 * batch * units * (3 * steps * (units + cells) + 2 * cells),
        rate=2 * 2048**3 / cpu_seconds(lambda: matrix @ matrix),
    )


def direct_score(rate_map: np.ndarray) -> float:
    def lagged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return signal.correlate2d(first, second)

    ones = np.ones_like(rate_map)
    count, total, squares = lagged(ones, ones), lagged(rate_map, ones), lagged(rate_map**2, ones)
    variance = squares - total**2 / count
    with np.errstate(all="ignore"):
        r = (lagged(rate_map, rate_map) - total * total[::-1, ::-1] / count) / np.sqrt(
            variance * variance[::-1, ::-1]
        )
    r = np.nan_to_num(r, posinf=0, neginf=0).clip(-1, 1)
    rotated = {angle: ndimage.rotate(r, angle, reshape=False) for angle in (30, 45, 60, 90, 120, 135, 150)}
    side = len(rate_map)
    radius, scores = np.hypot(*np.indices(r.shape) - side + 1), []
    for outer in RINGS:
        ring = (radius > INNER_RADIUS * side) & (radius <= outer * side)
        mean, spread = r[ring].mean(), r[ring].var() + 1e-5
        c = {
            angle: ((r[ring] - mean) * (turned[ring] - mean)).mean() / spread
            for angle, turned in rotated.items()
        }
        scores.append(min(c[60], c[120]) - max(c[30], c[90], c[150]))
    return max(scores)


def scoring_comparisons() -> Iterator[Comparison]:
    maps = smooth(np.random.default_rng(0).random((MAPS, 44, 44)), 3)
    sample = maps[:SLOW_MAPS]
    np.testing.assert_allclose(
        grid_scores(sample).score60, [direct_score(each) for each in sample], atol=1e-3
    )
    baselines = {"direct correlation and rotation with SciPy": (direct_score, 50.0)}
    if find_spec("opexebo"):
        from opexebo import analysis

        # It calls int() on an array of one element, which NumPy 2.4 refuses.
        scorer = sys.modules["opexebo.analysis.grid_score"]
        find_radius = scorer._findCentreRadius
        scorer._findCentreRadius = lambda *args, **options: np.squeeze(find_radius(*args, **options))

        baselines["opexebo, whose score is defined differently"] = (
            lambda each: analysis.grid_score(analysis.autocorrelation(each)),
            None,
        )
    ours = cpu_seconds(lambda: grid_scores(maps))
    for against, (score, target) in baselines.items():
        baseline = cpu_seconds(lambda: [score(each) for each in sample], 1) * MAPS / SLOW_MAPS  # noqa: B023
        against += f" (timed on {SLOW_MAPS} maps)"
        yield Comparison(
            name=f"Scoring {MAPS:,} maps",
            ours=ours,
            baseline=baseline,
            unit="s",
            against=against,
            target=target,
        )


def walking_comparisons() -> Iterator[Comparison]:
    if not find_spec("ratinabox"):
        return
    from ratinabox import Agent, Environment

    agent, rng = Agent(Environment(params={"scale": 2.2}), params={"dt": 0.02}), np.random.default_rng(0)
    yield Comparison(
        name="A step of a foraging walk",
        ours=1e6 * cpu_seconds(lambda: forage(2.2, 19, 0.02, 200, rng)) / 4000,
        baseline=1e6 * cpu_seconds(lambda: [agent.update() for _ in range(1000)]) / 1000,
        unit="µs",
        against="RatInABox, whose one agent has a richer motion model",
    )


def comparisons() -> Iterator[Comparison | Share]:
    yield from training_comparisons()
    yield from scoring_comparisons()
    yield from walking_comparisons()


if __name__ == "__main__":
    show(comparisons())
