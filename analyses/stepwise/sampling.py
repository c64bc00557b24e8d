"""Which of a pair's many paths a model writes."""

from typing import Any

import numpy as np

from ...registry.component import Invalid, param, register
from ...registry.models.language import LanguageModel, LanguageNetwork
from ...registry.tasks.stepwise.paths import GraphPaths
from ...registry.undefined import undefined_results
from ...registry.variables import Results, Variable
from ..base import Analysis, Run
from ..statistics import mean_or_nan

TEMPERATURE = Variable("sampling temperature", "temperature")


class PathAnalysis(Analysis):
    """An analysis of the paths that a model writes."""

    needs_task = GraphPaths
    needs_model = LanguageModel

    def check(self, task: Any, model: Any) -> None:
        if task.format not in ("stepwise", "walk"):
            raise Invalid(f"the format '{task.format}' writes no paths; use stepwise or walk", "type")


@register("path_diversity")
class PathDiversity(PathAnalysis):
    """Accuracy and the number of distinct correct paths, as the temperature rises.

    It samples many times from each of a few test pairs: those whose number of true paths is nearest `paths`.
    """

    outputs = {
        "temperature": TEMPERATURE,
        "accuracy": Variable("share of paths that are correct", "temperature"),
        "diversity": Variable("distinct correct paths of a pair", "temperature"),
        "true_paths": Variable("true paths of a pair"),
        "peak_over_ends": Variable("greatest diversity over that at the lowest or highest temperature"),
    }

    temperatures: tuple[float, ...] = param((0, 0.25, 0.5, 1, 1.5, 2, 3), "0 is greedy.", at_least=0)
    pairs: int = param(5, "Test pairs averaged over.", at_least=1)
    paths: int = param(30, "True paths that a pair should have.", at_least=2)
    samples: int = param(300, "Paths drawn for each pair and temperature.", at_least=1)

    @undefined_results("true_paths")
    def measure(self, run: Run[GraphPaths, LanguageNetwork]) -> Results:
        task, temperatures = run.task, np.unique(self.temperatures).astype(float)
        pairs = run.rng.permutation(task.pairs(connected=True, held_out=True))
        pairs = pairs[np.argsort(abs(task.dag.counts[*pairs.T] - self.paths), kind="stable")[: self.pairs]]
        starts, goals = np.repeat(pairs, self.samples, axis=0).T
        accuracy, diversity = [], []
        for temperature in temperatures:
            paths, _ = task.navigate(run.model, starts, goals, temperature=temperature, rng=run.rng)
            correct = task.dag.score(paths, goals).correct
            accuracy.append(correct.mean())
            diversity.append(len(np.unique(paths[correct], axis=0)) / len(pairs))
        return {
            "temperature": temperatures,
            "accuracy": accuracy,
            "diversity": diversity,
            "true_paths": task.dag.counts[*pairs.T].mean(),
            "peak_over_ends": max(diversity) / max(diversity[0], diversity[-1], 1),
        }


@register("path_lengths")
class PathLengths(PathAnalysis):
    """The length of the model's correct paths, against two baselines.

    The pooled baseline is the mean over all true paths of all test pairs. Distant pairs have the most
    paths and dominate it, so even a uniform sampler of each pair's paths falls short of it. The paired
    baseline is the mean, over the pairs that were solved, of each pair's own mean. `uniform_*` scores such
    a sampler in the same way.
    """

    outputs = {
        "temperature": TEMPERATURE,
        "length": Variable("mean length of correct paths", "temperature", "edges"),
        "pooled": Variable("mean length of all true paths", units="edges"),
        "paired": Variable("mean true length for the pairs solved", "temperature", "edges"),
        "pooled_ratio": Variable("length over the pooled baseline", "temperature"),
        "paired_ratio": Variable("length over the paired baseline", "temperature"),
        "uniform_pooled_ratio": Variable("a uniform sampler's length over the pooled baseline"),
        "uniform_paired_ratio": Variable("a uniform sampler's length over the paired baseline"),
    }

    temperatures: tuple[float, ...] = param((0, 1), "0 is greedy.", at_least=0)
    pairs: int = param(2000, "Most test pairs, each of which gets one path.", at_least=1)

    @undefined_results("true_paths")
    def measure(self, run: Run[GraphPaths, LanguageNetwork]) -> Results:
        task, dag, temperatures = run.task, run.task.dag, np.unique(self.temperatures).astype(float)
        starts, goals = task.test_set(self.pairs, run.rng)
        counts, sums = dag.counts[starts, goals], dag.length_sums[starts, goals]

        def lengths(paths: np.ndarray) -> tuple[float, float]:
            scores = dag.score(paths, goals)
            return mean_or_nan(scores.steps[scores.correct]), mean_or_nan((sums / counts)[scores.correct])

        written = [
            task.navigate(run.model, starts, goals, temperature=t, rng=run.rng)[0] for t in temperatures
        ]
        length, paired = np.transpose([lengths(paths) for paths in written])
        uniform_length, uniform_paired = lengths(dag.paths(starts, goals, run.rng))
        pooled = sums.sum() / counts.sum()
        return {
            "temperature": temperatures,
            "length": length,
            "pooled": pooled,
            "paired": paired,
            "pooled_ratio": length / pooled,
            "paired_ratio": length / paired,
            "uniform_pooled_ratio": uniform_length / pooled,
            "uniform_paired_ratio": uniform_length / uniform_paired,
        }
