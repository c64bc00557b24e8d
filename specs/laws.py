"""The distributions that `random` axes and searches draw from."""

import math
from hashlib import blake2b
from typing import Any

import attrs

from ..errors import suggest
from .merge import present

DISTRIBUTIONS = ("uniform", "loguniform", "integers", "choice")


class Fault(Exception):
    """Something wrong with the axis or distribution being read."""


@attrs.frozen
class Law:
    name: str
    given: list[Any]  # The options of a choice, or else [low, high].

    @classmethod
    def read(cls, path: str, written: Any) -> "Law":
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


def are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def rounded(value: float, scale: float = 0) -> float:
    """Twelve digits, so that a generated 0.1 + 0.2 is the 0.3 that a user would write or select."""
    if isinstance(value, int):
        return value
    return 0.0 if abs(value) < 1e-12 * abs(scale) else float(f"{value:.12g}")
