"""Whether the library is faster, by a rough count of operations. benchmarks/native.py tries its edges."""

import math
from typing import Any, NamedTuple

import attrs

from .compiling import LANES

LEAST_GAIN = 1.15  # Room for the count's own error.


class Costs(NamedTuple):
    """Of a forward pass, in the time of one multiplication and addition of vectors."""

    native: float  # For a vector of trials.
    by_torch: float  # For as many trials.
    overhead: float  # What torch spends on a batch of any size.


@attrs.frozen(kw_only=True)
class Workload:
    """What the rule knows of the work, beside the model."""

    interface: Any  # The task's.
    batch_size: int  # Trials side by side.
    is_fused: bool = True  # False if torch computes the loss. The kernel then goes forwards twice.
    threads: int = 1  # The library uses one.

    def gain(self, costs: Costs, build: str) -> float:
        lanes = LANES[build]
        native = math.ceil(self.batch_size / lanes) * costs.native * (1 if self.is_fused else 1.4)
        # On other processors torch may have matrix units, of which portable code knows nothing.
        vectors = self.batch_size / (16 if build == "portable" else lanes)
        overhead = costs.overhead * (1 if self.is_fused else 1 / 3)
        return (vectors * costs.by_torch / math.sqrt(self.threads) + overhead) / native

    def obstacle(self, costs: Costs, build: str) -> str | None:
        if self.gain(costs, build) >= LEAST_GAIN:
            return None
        threads = f", on {self.threads} threads" if self.threads > 1 else ""
        return f"it is about as fast on a model of this size, with batches of {self.batch_size}{threads}"

    def fewest_trials(self, costs: Costs, build: str) -> int:
        """A pass over fewer, as an evaluation may make, is left to torch."""
        sizes = range(1, min(self.batch_size, LANES[build]) + 1)
        gains = (attrs.evolve(self, batch_size=size).gain(costs, build) for size in sizes)
        return next((size for size, gain in zip(sizes, gains, strict=True) if gain >= 1), sizes[-1])
