"""The progress bar, on standard error."""

from importlib import import_module
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from .jobs import Job, Outcome

MOST_FAILURES_SHOWN = 20


class Tally:
    """Counts finished jobs. Off a terminal, it prints a line at every tenth of the way."""

    def __init__(self, total: int, is_shown: bool) -> None:
        self.total, self.is_shown = total, is_shown
        self.done = self.failed = 0
        self.failures: dict[str, str] = {}  # By stage key.
        self._has_met_another = False
        self._console = Console(stderr=True, highlight=False)
        self._bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("left"),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=24 * 3600,
            disable=not (is_shown and self._console.is_terminal),
        )
        self._cell: Any = None  # In a notebook, the output that shows the progress.
        self._task = self._bar.add_task(self._counts(), total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        self._bar.advance(self._task, 0)  # A first sample, so that one finished run gives an estimate.
        if self.is_shown and self._console.is_jupyter:
            self._cell = import_module("IPython.display").display(
                self._for_notebook(), raw=True, display_id=True
            )
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _counts(self) -> str:
        return f"{self.done}/{self.total} runs done, {self.failed} failed"

    def _for_notebook(self) -> dict[str, str]:
        bar = f'<progress value="{self.done + self.failed}" max="{self.total}"></progress>'
        return {"text/plain": self._counts(), "text/html": f"{bar} {self._counts()}"}

    def expect(self, more: int) -> None:
        self.total += more
        self._bar.update(self._task, total=self.total)

    def report(self, job: Job, outcome: Outcome) -> None:
        if outcome.is_busy:
            if not self._has_met_another:
                self._say("Another driver is at work on some of these runs, and they are left to it.")
            self._has_met_another = True
            return
        failures = outcome.failures
        self.failures |= failures
        for stage in job.stages if self.failed < MOST_FAILURES_SHOWN else ():
            if stage.key in failures:
                self._say(f"failed: {job.title(stage)}: {failures[stage.key]}")
        self.done, self.failed = self.done + (not failures), self.failed + bool(failures)
        self._bar.update(self._task, advance=1, description=self._counts())
        finished = self.done + self.failed
        if self._cell:
            self._cell.update(self._for_notebook(), raw=True)
        elif self._bar.disable and 10 * finished % self.total < 10:
            elapsed = self._bar.tasks[0].elapsed or 0
            self._say(f"{self._counts()}, about {elapsed * (self.total / finished - 1):.0f} s left")

    def _say(self, line: str) -> None:
        if self.is_shown:
            self._console.print(line, markup=False, emoji=False, soft_wrap=True)
