"""How far an experiment has come."""

import attrs

from .live import Reports
from .view import View

STATES = ("done", "running", "interrupted", "failed", "pending")
PRECEDENCE = ("running", "failed", "interrupted", "pending", "stopped", "done")  # Among a run's stages.


@attrs.frozen
class Failure:
    run: str
    stage: str
    error: str
    traceback: str


@attrs.frozen
class Running:
    """A stage under way. Only a training that has reported has the rest."""

    run: str
    stage: str
    step: int | None = None
    steps: int | None = None
    loss: float | None = None
    seconds_left: float | None = None


@attrs.frozen
class Status:
    experiment: str
    counts: dict[str, int]  # Runs in each state.
    failures: list[Failure]
    cautions: list[str]
    running: list[Running]


def read_status(view: View) -> Status:
    """A run is interrupted if a process began one of its stages and is no longer alive."""
    submission, live = view.submission, view.live()
    counts = dict.fromkeys([*STATES, *["stopped"] * bool(submission.search)], 0)
    failures, running = [], dict[str, Running]()
    for run in range(len(submission.positions)):
        states = {live.state(run)}
        for stage, key in submission.keys(run).items():
            if attempt := live.attempt_at(key):
                states.add("running" if attempt.is_running else "interrupted")
                if attempt.is_running and key not in running:
                    running[key] = _running(submission.title(run), stage, live.reports(attempt))
        counts[next(state for state in PRECEDENCE if state in states)] += 1
        failures += [
            Failure(submission.title(run), stage, failure["error"], failure["traceback"])
            for stage, failure in live.failures(run).items()
        ]
    return Status(submission.stored_name, counts, failures, live.cautions(), list(running.values()))


def _running(run: str, stage: str, reports: Reports) -> Running:
    if not reports.lines:
        return Running(run, stage)
    last = reports.lines[-1]
    return Running(run, stage, last.step, last.steps, reports.latest("loss"), reports.seconds_left())
