"""The Chinese restaurant process: item t joins a cluster in proportion to its size, or opens one with α."""

import numpy as np


def exact_prior(alpha: float, length: int) -> tuple[np.ndarray, np.ndarray]:
    """P(item t is in cluster k) and P(there are k clusters after item t), each (t, k) from t = k = 1.

    This is the recursion of Schaeffer et al. (2021): a cluster's expected size so far, plus α times the
    chance that it is the next to open.
    """
    marginals, clusters = np.zeros((2, length, length))
    sizes, existing = np.zeros(length), np.eye(1, length + 1)[0]
    for t in range(length):
        marginals[t] = (sizes + alpha * existing[:-1]) / (alpha + t)
        sizes += marginals[t]
        opens = alpha / (alpha + t)
        existing = (1 - opens) * existing + opens * np.roll(existing, 1)
        clusters[t] = existing[1:]
    return marginals, clusters


def enumerated_prior(alpha: float, length: int) -> np.ndarray:
    """The same marginals by brute force, over every partition. There are 21,147 of 9 items."""
    marginals = np.zeros((length, length))

    def extend(sizes: tuple[int, ...], chance: float, t: int) -> None:
        for k, size in enumerate((*sizes, 0)):
            joined = chance * (size or alpha) / (alpha + t)
            marginals[t, k] += joined
            if t + 1 < length:
                extend((*sizes[:k], size + 1, *sizes[k + 1 :]), joined, t + 1)

    extend((), 1.0, 0)
    return marginals


def sample_labels(alpha: float, length: int, sequences: int, rng: np.random.Generator) -> np.ndarray:
    """Labels (sequence, t), numbered from 0 in order of opening."""
    labels, highest = np.zeros((sequences, length), int), np.zeros(sequences, int)
    for t in range(1, length):
        opens = rng.random(sequences) < alpha / (alpha + t)
        highest += opens
        # Copying a random earlier item picks a cluster in proportion to its size.
        labels[:, t] = np.where(opens, highest, labels[np.arange(sequences), rng.integers(t, size=sequences)])
    return labels


def broken_stick(alpha: float, pieces: int, rng: np.random.Generator) -> np.ndarray:
    """Cluster weights, the last taking what is left. With enough pieces, independent draws form a CRP."""
    left = np.cumprod(1 - rng.beta(1, alpha, pieces - 1))
    return -np.diff(left, prepend=1, append=0)
