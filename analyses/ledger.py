"""The record of confirmations: JSON Lines that only grow. docs/confirming.md gives the format.

It holds names, numbers and digests, and no path, host or text from a spec's data.
"""

import fcntl
import json
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import cattrs
import numpy as np

from ..errors import ModelsysError
from ..storage.files import replacing
from . import intervals
from .claims import Judgement
from .intervals import Estimate, Interval
from .measurement import Measurement
from .verdicts import Verdict

SUFFIX = ".ledger.jsonl"
FORMS: dict[str, Any] = {
    name.lower(): getattr(intervals, name)
    for name in ("Known", "Mean", "Rank", "Best", "Either", "Combined", "Ratio")
}


@attrs.frozen(kw_only=True)
class FrozenClaim:
    test: str  # A digest of its statement, statistics and limits, and of the stages behind it.
    statement: Any
    expect: dict[str, float]
    expect_control: dict[str, float] | None


@attrs.frozen(kw_only=True)
class Opening:
    """The line that begins an attempt, before anything runs."""

    id: str
    experiment: str
    scale: str
    attempt: int
    time: str
    modelsys: str
    reason: str | None
    looks: list[int]
    miss: float  # The share of each look's intervals that may miss.
    seeds: list[int]
    claims: dict[str, FrozenClaim]


@attrs.frozen(kw_only=True)
class Measured:
    """A claim's value or control."""

    value: float
    interval: tuple[float, float] | None
    count: int
    by_seed: dict[str, float | None]
    estimate: dict[str, Any]  # The form of the statistic, with each seed's value of each of its terms.

    @classmethod
    def of(cls, measured: Measurement, is_over_seeds: bool) -> "Measured":
        """Other replicates are numbered, since their labels may be a user's text."""
        names: dict[Any, str] = {}

        def name(label: Any) -> str:
            return names.setdefault(label, str(int(label) if is_over_seeds else len(names)))

        def plain(value: Any) -> Any:
            if isinstance(value, Estimate):
                fields = attrs.asdict(value, recurse=False)  # type: ignore[arg-type]
                return {"form": type(value).__name__.lower()} | {
                    k: plain(v) for k, v in fields.items() if k != "seeds"
                }
            if isinstance(value, dict):
                return {name(label): plain(each) for label, each in value.items()}
            if isinstance(value, list | tuple):
                return list(map(plain, value))
            if isinstance(value, np.ufunc):
                return value.__name__
            value = value.item() if isinstance(value, np.generic) else value
            return None if isinstance(value, float) and not math.isfinite(value) else value

        by_seed, estimate = plain(measured.by_seed), plain(measured.estimate)
        return cls(
            value=measured.value,
            interval=measured.interval(),
            count=measured.seed_count,
            by_seed=by_seed,
            estimate=estimate,
        )

    def measurement(self, miss: float) -> Measurement:
        """From the seeds' values alone, so that the verdict can be judged again."""
        return Measurement(
            self.value, _numbers(self.by_seed), self.count, _estimate(self.estimate), miss=miss
        )


def _numbers(by_seed: dict[str, float | None]) -> dict[str, float]:
    return {seed: math.nan if each is None else each for seed, each in by_seed.items()}


def _estimate(written: dict[str, Any]) -> Estimate:
    def field(name: str, value: Any) -> Any:
        if name == "bounds":
            return Interval(
                *(sign * math.inf if end is None else end for sign, end in zip((-1, 1), value, strict=True))
            )
        if name == "by_seed":
            return _numbers(value)
        if isinstance(value, list | dict):
            return list(map(_estimate, value)) if isinstance(value, list) else _estimate(value)
        return {"subtract": np.subtract, "divide": np.divide, None: math.nan}.get(value, value)

    return FORMS[written["form"]](
        **{name: field(name, each) for name, each in written.items() if name != "form"}
    )


@attrs.frozen(kw_only=True)
class Ruling:
    verdict: str
    firm: bool
    value: Measured | None
    control: Measured | None

    @classmethod
    def of(cls, judged: Judgement) -> "Ruling":
        is_over_seeds = judged.claim.unit == "seed"
        value, control = (
            Measured.of(x, is_over_seeds) if x else None for x in (judged.value, judged.control)
        )
        return cls(verdict=judged.verdict, firm=judged.is_firm(), value=value, control=control)


@attrs.frozen(kw_only=True)
class Look:
    id: str  # That of its attempt.
    seeds: int
    time: str
    cpu_seconds: float  # Of all its runs, those of earlier looks included.
    inputs: str  # A digest of the files that the user's code read for the first two seeds. Empty if there are none.
    verdicts: dict[str, Ruling]


@attrs.define
class Confirmation:
    """One attempt to confirm an experiment's claims."""

    opening: Opening
    number: int  # Its place among the experiment's attempts. Two branches may each have written the same one.
    looks: list[Look] = attrs.Factory(list)
    is_superseded: bool = False

    @property
    def is_finished(self) -> bool:
        is_firm = bool(self.looks) and all(each.firm for each in self.looks[-1].verdicts.values())
        return is_firm or len(self.looks) == len(self.opening.looks)

    @property
    def state(self) -> str:
        return "finished" if self.is_finished else "abandoned" if self.is_superseded else "open"

    def verdict(self, claim: str) -> Verdict | None:
        """At its latest look."""
        if not self.looks or (ruling := self.looks[-1].verdicts.get(claim)) is None:
            return None
        value, control = ruling.value, ruling.control
        return Verdict(
            experiment=self.opening.experiment + f"@{self.opening.scale}" * (self.opening.scale != "laptop"),
            claim=claim,
            verdict=ruling.verdict,
            value=value.value if value else None,
            control=control.value if control else None,
            interval=value.interval if value else None,
            control_interval=control.interval if control else None,
            seeds=value.count if value else None,
            firm=ruling.firm,
            statement=self.opening.claims[claim].statement,
            attempt=self.number,
            firmness="" if ruling.verdict == "untested" else "firm" if ruling.firm else "not firm",
            by_seed=list(_numbers(value.by_seed).values()) if value else [],
        )


EVENTS: dict[str, Any] = {"opened": Opening, "look": Look}


def _check_of(record: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(record, sort_keys=True).encode()):08x}"


def line_of(entry: Opening | Look) -> str:
    record = {"event": "opened" if isinstance(entry, Opening) else "look", **cattrs.unstructure(entry)}
    return json.dumps(record | {"check": _check_of(record)}, allow_nan=False) + "\n"


def _entry_in(line: str) -> Opening | Look:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||")):
        raise ValueError("it marks a merge conflict. Keep the lines of both sides, and delete only the marks")
    try:
        record = json.loads(line)
        if record.pop("check") == _check_of(record):
            return cattrs.structure(record, EVENTS[record["event"]])
    except (ValueError, LookupError, TypeError, AttributeError, cattrs.BaseValidationError):
        pass
    raise ValueError("it is damaged, or has been edited. Restore it from version control")


def parse(content: bytes, name: str) -> list[Confirmation]:
    found: dict[str, Confirmation] = {}
    for number, line in enumerate(content.decode("utf-8-sig", "replace").split("\n"), 1):
        try:
            if line.strip():
                _take_in(_entry_in(line), found)
        except ValueError as error:
            raise ModelsysError(
                f"{name}:{number}: this line of the ledger cannot be used: {error}."
            ) from None
    return list(found.values())


def _take_in(entry: Opening | Look, found: dict[str, Confirmation]) -> None:
    if isinstance(entry, Look):
        if (attempt := found.get(entry.id)) is None:
            raise ValueError("the line that opens its attempt is missing. Restore it from version control")
        if entry.seeds in [each.seeds for each in attempt.looks] or attempt.is_finished:
            return  # Two branches went on with one attempt, and the first to be written counts.
        if entry.seeds != attempt.opening.looks[len(attempt.looks)]:
            raise ValueError("an earlier look of its attempt is missing. Restore it from version control")
        attempt.looks.append(entry)
    elif entry.id not in found:
        earlier = [each for each in found.values() if each.opening.experiment == entry.experiment]
        if entry.attempt > len(earlier) + 1:
            raise ValueError("an earlier attempt is missing. Restore it from version control")
        for each in earlier:
            each.is_superseded |= each.opening.scale == entry.scale
        found[entry.id] = Confirmation(entry, len(earlier) + 1)


@attrs.frozen
class Ledger:
    file: Path

    def attempts(self, experiment: str) -> list[Confirmation]:
        """At every scale, oldest first."""
        found = parse(self.file.read_bytes(), str(self.file)) if self.file.exists() else []
        return [each for each in found if each.opening.experiment == experiment]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against other drivers. `append` replaces the file, so a lock on one that is no longer there is void."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        while True:
            with self.file.open("ab") as handle:
                fcntl.flock(handle, fcntl.LOCK_EX)
                if os.path.samestat(os.fstat(handle.fileno()), self.file.stat()):
                    yield
                    return

    def append(self, entry: Opening | Look) -> None:
        """As the last act of a `locked` block."""
        before = self.file.read_bytes()
        with replacing(self.file.resolve()) as unfinished, unfinished.open("wb") as handle:
            handle.write(before + b"\n" * (before[-1:] not in b"\n") + line_of(entry).encode())
            handle.flush()
            os.fsync(handle.fileno())
