"""Taking an analysis's results from one that was given the same weights by another training.

One more checkpoint, or another logging interval, makes a training with a new key and the same weights.
"""

import filecmp
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs

from ..analyses.base import Run
from ..specs.code.observed import first_change
from ..specs.inputs import digest
from ..specs.stages import AnalysisStage, TrainingStage
from ..storage.alike import alike
from ..storage.files import StoreError
from ..storage.resolver import Resolver
from ..storage.result import META, Result, weights_file
from .jobs import Job


@attrs.frozen
class Given:
    """What an analysis is given, without the keys of the trainings that it comes from."""

    signature: str
    weights: list[tuple[Result, str]]  # Files. The signature has only their short checksums.

    @classmethod
    def to(cls, stage: AnalysisStage, job: Job, resolver: Resolver, setting: Any) -> "Given":
        weights: list[tuple[Result, str]] = []

        def origin(key: str) -> Any:
            return (result := resolver.result(key)) and (result.same_as or result.id)

        def model(key: str, steps: tuple[int | None, ...]) -> Any:
            maker, result = job.makers[key], resolver.result(key)
            if not (
                isinstance(maker, TrainingStage)
                and maker.updates
                and result
                and result.files.get(weights_file(None))
            ):
                return origin(key)
            names = [weights_file(step if step in maker.checkpoints else None) for step in steps]
            weights.extend((result, name) for name in names)
            made_from = [maker.setup, result.code, result.observed_digest, *map(origin, maker.reads())]
            return [made_from, [result.files.get(name) for name in names]]

        read = [
            [each.maker and model(each.maker, stage.at or (each.step,)), *map(origin, each.results.values())]
            for each in stage.subjects
        ]
        return cls(digest([stage.setup, stage.code.whole, setting, read]), weights)

    def to_json(self) -> dict[str, Any]:
        return {"signature": self.signature, "weights": [[each.address, name] for each, name in self.weights]}

    def donor(self, key: str, job: Job, resolver: Resolver) -> Result | None:
        """A whole result of the same under another key, whose inputs are unchanged."""
        with suppress(StoreError):
            result = alike(resolver.stages, self.signature)
            if result and not result.address.startswith(key) and result.is_intact(META):
                given = result.meta().get("given") or {}
                is_same = given.get("signature") == self.signature and all(self._compared(given, resolver))
                if is_same and all(map(result.is_intact, result.files)):
                    return None if first_change(result.observed(), job.home) else result
        return None

    def _compared(self, theirs: dict[str, Any], resolver: Resolver) -> Iterator[bool]:
        for (own, name), (address, their_name) in zip(self.weights, theirs["weights"], strict=True):
            if (other := resolver.stages.at(address)) is None:
                yield False
                continue
            with own.verified(name) as first, other.verified(their_name) as second:
                yield filecmp.cmp(first, second, shallow=False)


class WatchedRun(Run[Any, Any]):
    """Tells whether an analysis looked at the training's other checkpoints, which its signature leaves out."""

    looks: list[str]

    def __getattribute__(self, name: str) -> Any:
        if name in ("checkpoints", "model_at"):
            vars(self).get("looks", []).append(name)
        return super().__getattribute__(name)
