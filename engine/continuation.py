"""Going on from the longest stored training whose updates are the first of this one's."""

import attrs

from ..registry.training.base import Training
from ..specs.code.observed import first_change
from ..specs.inputs import digest
from ..specs.keys import identity
from ..specs.stages import TrainingStage
from ..storage.attempts import Attempt
from ..storage.prefixes import note_prefix, prefixes
from ..storage.result import META, STATE, Result, weights_file
from ..storage.stages import StageStore
from .jobs import Job


@attrs.frozen
class Family:
    """The trainings that begin as one does: with the same parts, first update, code, libraries, device and path."""

    stages: StageStore
    training: Training
    name: str

    @classmethod
    def of(
        cls, stage: TrainingStage, training: Training, stages: StageStore, *conditions: object
    ) -> "Family | None":
        """None if the training has no shorter forms. `conditions` are all else that could change a bit."""
        if not training.last_step() or training.shortened(1) is None:
            return None
        return cls(
            stages, training, digest([stage.setup, _updates(training, 1), stage.code.whole, conditions])
        )

    def join(self, attempt: Attempt) -> None:
        step = self.training.last_step()
        note_prefix(attempt, self.name, step, _updates(self.training, step))

    def longest_prefix(self, job: Job) -> tuple[int, Result] | None:
        """Its steps and result. It has its state and every checkpoint on the way, and its inputs are unchanged."""
        for step, updates, address in prefixes(self.stages, self.name):
            if step > self.training.last_step() or updates != _updates(self.training, step):
                continue
            if (result := self.stages.at(address)) is None or (
                job.afresh and result.launch not in job.launches
            ):
                continue
            kept = [None, *(each for each in self.training.kept_steps() if each < step)]
            is_intact = all(map(result.is_intact, [META, STATE, *map(weights_file, kept)]))
            if is_intact and not first_change(result.observed(), job.home, result.launch in job.launches):
                return step, result
        return None


def _updates(training: Training, step: int) -> str:
    shortened = training.shortened(step)
    return digest(shortened and identity(shortened.without_checkpoints()))
