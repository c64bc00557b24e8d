"""Values by rule: evenly spaced ones, and the distributions that `random` axes and searches draw from."""

import math
from collections.abc import Callable
from hashlib import blake2b
from typing import Any

import attrs
import numpy as np

from ..errors import suggest
from .merge import present

DISTRIBUTIONS = ("uniform", "loguniform", "integers", "choice")
SPACINGS = ("range", "linspace", "logspace")


class Fault(Exception):
    """Something wrong with the axis or distribution being read."""


@attrs.frozen
class RandomValues:
    name: str
    given: list[Any]  # The options of a choice, or else [low, high].

    @classmethod
    def read(cls, path: str, written: Any) -> "RandomValues":
        forms = present(written)
        if len(forms) != 1 or not forms.keys() <= {*DISTRIBUTIONS}:
            raise Fault(f"'{path}' needs one distribution. {suggest(written, DISTRIBUTIONS)}")
        ((name, given),) = forms.items()
        if name == "choice":
            if not isinstance(given, list) or not given:
                raise Fault("choice takes a list that is not empty")
        elif not (
            isinstance(given, list) and are_numbers(given) and len(given) == 2 and given[0] <= given[1]
        ):
            raise Fault(f"{name} takes [low, high]")
        elif name == "loguniform" and given[0] <= 0:
            raise Fault("loguniform takes positive bounds")
        elif name == "integers":
            given = [math.ceil(given[0]), math.floor(given[1])]
            if given[0] > given[1]:
                raise Fault("no whole number lies between these bounds")
        return cls(name, given)

    def draw(self, seed: int, path: str, number: int) -> Any:
        """A hash of its own coordinates, so that more samples or paths leave the others as they were."""
        share = int.from_bytes(blake2b(f"{seed}/{path}/{number}".encode(), digest_size=6).digest()) / 2**48
        if self.name == "choice":
            return self.given[int(share * len(self.given))]
        low, high = self.given
        if self.name == "integers":
            return low + int(share * (high - low + 1))
        return rounded(low + share * (high - low) if self.name == "uniform" else low * (high / low) ** share)


def spaced(form: str, given: list[Any], within_limit: Callable[[int], int]) -> list[Any]:
    """`form` is one of `SPACINGS`. `within_limit` returns a count, or refuses it before the values are made."""
    if form == "range":
        if not (are_numbers(given) and len(given) <= 3 and given[2:] != [0]):
            raise Fault("range takes [stop], [start, stop] or [start, stop, step]")
        start, stop, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
        count = within_limit(math.ceil(round(np.clip((stop - start) / step, 0, 1e18), 9)))
        if count < 1:
            raise Fault(f"the range from {start} to {stop} in steps of {step} is empty")
        return [rounded(start + index * step, step) for index in range(count)]
    if not (are_numbers(given) and len(given) == 3 and given[2] == int(given[2]) and given[2] >= 1):
        raise Fault(f"{form} takes [first, last, count]")
    first, last, count = given[0], given[1], within_limit(int(given[2]))
    if not math.isfinite(last - first):
        raise Fault(f"the ends {first} and {last} are too far apart")
    if form == "linspace":
        return [rounded(value, last - first) for value in np.linspace(first, last, count).tolist()]
    if min(first, last) <= 0:
        raise Fault("logspace takes the positive end values themselves, such as [1e-4, 1e-2, 3]")
    return [rounded(value) for value in np.geomspace(first, last, count).tolist()]


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def rounded(value: float, scale: float = 0) -> float:
    """Twelve digits, so that a generated 0.1 + 0.2 is the 0.3 that a user would write or select."""
    if isinstance(value, int):
        return value
    return 0.0 if abs(value) < 1e-12 * abs(scale) else float(f"{value:.12g}")
