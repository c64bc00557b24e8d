"""Points drawn from known mixtures."""

from collections.abc import Iterator

import numpy as np

from ...component import Invalid, param, register, schema
from ...unwritten import unwritten
from .crp import broken_stick
from .points import Chunk, PointStream

BLOCK = 4096  # Points drawn at a time, however long the stream.


@schema
class Gaussians(PointStream):
    """Spherical clusters. A longer stream begins with the same points as a shorter one."""

    points: int = param(100, "Length of the stream.", at_least=1)
    features: int = param(2, "Dimensions.", at_least=1)
    variance: float = param(0.3, "Variance of points about their cluster's mean.", above=0)
    mean_variance: float = param(6.0, "Variance of the means about 0.", at_least=0)

    def cluster_weights(self) -> np.ndarray:
        raise unwritten(self, "cluster_weights")

    def chunks(self) -> Iterator[Chunk]:
        weights, rng = self.cluster_weights(), self.structure_rng("points")
        means = rng.normal(0, self.mean_variance**0.5, (len(weights), self.features))
        for start in range(0, self.points, BLOCK):
            labels = rng.choice(len(weights), BLOCK, p=weights)
            points = rng.normal(means[labels], self.variance**0.5)
            yield Chunk(points[: self.points - start], labels[: self.points - start])


@register("gaussian_mixture")
class GaussianMixture(Gaussians):
    """A fixed number of equally likely Gaussian clusters."""

    clusters: int = param(3, "Clusters.", at_least=1)

    def cluster_weights(self) -> np.ndarray:
        return np.full(self.clusters, 1 / self.clusters)


@register("crp_stream")
class CRPStream(Gaussians):
    """Gaussian clusters that open by a Chinese restaurant process: about α ln t of them after t points."""

    alpha: float = param(2.0, "Concentration of the process.", above=0, at_most=10_000)

    def cluster_weights(self) -> np.ndarray:
        # Each break leaves about exp(-1 / α) of the stick, so the last piece is near exp(-40).
        return broken_stick(self.alpha, int(40 * (self.alpha + 1)), self.structure_rng("weights"))


@register("unigrams")
class Unigrams(PointStream):
    """Documents as word counts, each from one topic. Every topic occurs."""

    points: int = param(150, "Documents.", at_least=1)
    words: int = param(120, "Words in a document.", at_least=1)
    vocabulary: int = param(8, "Different words.", at_least=2)
    topics: int = param(7, "Topics.", at_least=1)
    alpha: float = param(4.6, "Concentration of the stick-breaking weights of the topics.", above=0)
    pseudocount: float = param(0.3, "Of the Dirichlet that each topic is drawn from.", above=0)
    identical: bool = param(False, "Make all topics the same: a control with nothing to find.")

    def check(self) -> None:
        self.whole()

    def chunks(self) -> Iterator[Chunk]:
        rng = self.structure_rng("documents")
        topics = rng.dirichlet(np.full(self.vocabulary, self.pseudocount), self.topics)
        weights = np.sort(broken_stick(self.alpha, self.topics, rng))[::-1]
        draws = (rng.choice(self.topics, self.points, p=weights) for _ in range(10_000))
        labels = next((draw for draw in draws if len(set(draw)) == self.topics), None)
        if labels is None:
            raise Invalid(f"{self.points} documents are too few to show all {self.topics} topics", "points")
        counts = rng.multinomial(self.words, topics[0 * labels if self.identical else labels])
        yield Chunk(counts.astype(float), labels)
