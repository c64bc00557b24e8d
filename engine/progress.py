"""The progress bar, on standard error."""

from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from .worker import Failures

MOST_FAILURES_SHOWN = 20


class Tally:
    """Counts finished jobs. Off a terminal, it prints a line at every tenth of the way."""

    def __init__(
        self, total: int, fail_fast: bool, is_shown: bool, title: Callable[[str], str] = str
    ) -> None:
        self.total, self.fail_fast, self.is_shown, self.title = total, fail_fast, is_shown, title
        self.done = self.failed = 0
        self.failures: Failures = {}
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
        self._task = self._bar.add_task(self._counts(), total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        self._bar.advance(self._task, 0)  # A first sample, so that one finished run gives an estimate.
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _counts(self) -> str:
        return f"{self.done}/{self.total} runs done, {self.failed} failed"

    def report(self, failures: Failures) -> bool:
        """Take one job's outcome, and say whether the sweep should go on."""
        self.failures |= failures
        if self.is_shown and self.failed < MOST_FAILURES_SHOWN:
            for key, error in failures.items():
                self._console.print(
                    f"failed: {self.title(key)}: {error}", markup=False, emoji=False, soft_wrap=True
                )
        self.done, self.failed = self.done + (not failures), self.failed + bool(failures)
        self._bar.update(self._task, advance=1, description=self._counts())
        finished = self.done + self.failed
        if self.is_shown and self._bar.disable and 10 * finished % self.total < 10:
            elapsed = self._bar.tasks[0].elapsed or 0
            self._console.print(f"{self._counts()}, about {elapsed * (self.total / finished - 1):.0f} s left")
        return not (failures and self.fail_fast)
