"""What became of claims, as plain values that print well."""

from collections import Counter
from typing import Any, SupportsIndex, overload

import attrs

from ..errors import suggest
from ..storage.printing import Printable
from .intervals import Interval

JSON_KEYS = (
    "experiment",
    "claim",
    "verdict",
    "value",
    "control",
    "interval",
    "control_interval",
    "seeds",
    "firm",
    "statement",
)
HEADINGS = ("claim", "verdict", "firmness", "value (interval)", "expected", "control (interval)", "seeds")


def with_interval(value: float | None, interval: tuple[float, float] | None) -> str:
    return "–" if value is None else f"{value:.3g}" + (f" ({Interval(*interval)})" if interval else "")


@attrs.frozen(kw_only=True, repr=False)
class Verdict(Printable):
    """What became of one claim.

    `verdict` is `holds`, `fails` or `untested`, and `firm` says whether it would be the same anywhere within the
    intervals. `value` and `control` are numbers, and `interval` and `control_interval` are (low, high) or None.
    It also has `experiment`, `claim`, `seeds`, `statement`, `by_seed` and `notes`, and after a confirmation `attempt`.
    """

    experiment: str
    claim: str
    verdict: str
    value: float | None
    control: float | None
    interval: tuple[float, float] | None
    control_interval: tuple[float, float] | None
    seeds: int | None
    firm: bool
    statement: int | str | None
    attempt: int | None = None
    says: str = ""
    expect: str = ""
    firmness: str = ""
    by_seed: list[float] = attrs.Factory(list)
    passing_seeds: str = ""
    known_gap: str | None = None
    notes: list[str] = attrs.Factory(list)

    @property
    def is_acceptable(self) -> bool:
        return self.verdict == "holds" or (self.verdict == "fails" and self.known_gap is not None)

    @property
    def remarks(self) -> list[str]:
        return [
            *self.notes,
            *([f"known gap: {self.known_gap}"] if self.verdict == "fails" and self.known_gap else []),
        ]

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*JSON_KEYS, *["attempt"] * bool(self.attempt))}

    def row(self) -> list[Any]:
        value, control = (
            with_interval(self.value, self.interval),
            with_interval(self.control, self.control_interval),
        )
        return [self.claim, self.verdict, self.firmness, value, self.expect, control, self.seeds or "–"]

    def _printed(self) -> tuple[str, list[str], list[list[Any]]]:
        return Verdicts([self])._tabled(self.says or self.claim)


class Verdicts(Printable, list[Verdict]):
    """A list of verdicts, which can also be indexed by a claim's name."""

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Verdict: ...
    @overload
    def __getitem__(self, key: slice) -> list[Verdict]: ...
    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if len(found := [each for each in self if each.claim == key]) != 1:
            raise KeyError(
                f"{len(found)} claims are named '{key}'. {suggest(key, [each.claim for each in self])}"
            )
        return found[0]

    def _tabled(self, title: str) -> tuple[str, list[str], list[list[Any]]]:
        """With those further columns that have something to say."""
        further: dict[str, list[Any]] = {
            "experiment": [each.experiment for each in self]
            if len({each.experiment for each in self}) > 1
            else [],
            "attempt": [each.attempt for each in self],
            "notes": ["; ".join(each.remarks) for each in self],
        }
        shown = {name: column for name, column in further.items() if any(column)}
        return (
            title,
            [*HEADINGS, *shown],
            [[*each.row(), *(x[n] for x in shown.values())] for n, each in enumerate(self)],
        )

    def _printed(self) -> tuple[str, list[str], list[list[Any]]]:
        counts = ", ".join(
            f"{count} {verdict}" for verdict, count in Counter(x.verdict for x in self).items()
        )
        return self._tabled(
            f"Claims: {counts}; {sum(each.firm for each in self)} firm" if self else "No claims"
        )
