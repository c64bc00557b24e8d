"""How far an experiment has come."""

import attrs

from .attempts import attempted
from .view import View

STATES = ("done", "running", "interrupted", "failed", "pending")
PRECEDENCE = ("running", "failed", "interrupted", "pending", "done")  # Among the states of a run's stages.


@attrs.frozen
class Failure:
    run: str
    stage: str
    error: str
    traceback: str


@attrs.frozen
class Status:
    experiment: str
    counts: dict[str, int]  # Runs in each state.
    failures: list[Failure]
    cautions: list[str]


def read_status(view: View) -> Status:
    """A run is interrupted if a process began one of its stages and is no longer alive."""
    submission, attempts = view.submission, attempted(view.finder.shelf)
    counts, failures = dict.fromkeys(STATES, 0), []
    for run in range(len(submission.positions)):
        unfinished = [key for key in submission.keys(run).values() if not view.finder.result(key)]
        states = {view.state(run), *(attempts.get(view.finder.address(key) or "") for key in unfinished)}
        counts[next(state for state in PRECEDENCE if state in states)] += 1
        failures += [
            Failure(submission.title(run), stage, **failure) for stage, failure in view.failures(run).items()
        ]
    return Status(submission.stored_name, counts, failures, view.cautions())
