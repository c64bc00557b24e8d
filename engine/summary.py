"""What a `run` returns: its counts, and the way to its results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import attrs
import xarray as xr

from ..analyses.evidence import Evidence
from ..analyses.findings import Findings
from ..analyses.overview import overview
from ..analyses.verdicts import Verdicts
from ..errors import ModelsysError, suggest
from ..specs.questions import Questions
from ..storage.printing import Printable
from ..storage.selection import Where
from ..storage.store import Store
from ..storage.submission import Submission
from ..storage.view import View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_FAILURES = 20  # In a printed summary.


@attrs.frozen(repr=False)
class Summary(Printable):
    """What `ms.run` did, and the way to its results.

    `runs` is the size of the sweep. `trained` and `analysed` count the stages that this call computed. `failed`
    counts the runs that failed, and `failures` has a line on each.
    """

    runs: int
    trained: int
    analysed: int
    failed: int
    failures: list[str]
    _store: Store = attrs.field(eq=False)
    _experiments: list[tuple[Submission, Questions]] = attrs.field(eq=False)

    def __str__(self) -> str:
        return f"{self.runs} runs: {self.trained} trained, {self.analysed} analysed, {self.failed} failed"

    def load(
        self,
        stage: str,
        variables: str | Sequence[str] | None = None,
        *,
        where: Where | None = None,
        layout: Literal["grid", "runs"] = "grid",
        experiment: str | None = None,
    ) -> xr.Dataset:
        """One stage's results, as `Store.load` gives them. After a whole study, name its `experiment`."""
        names = [variables] if isinstance(variables, str) else variables
        return self._one(experiment).view.load(stage, names, where, layout)

    def check(self) -> Verdicts:
        """The verdicts on the spec's claims."""
        return Verdicts(each for findings in self._findings() for each in findings.verdicts())

    def figure(
        self, name: str, ax: "Axes | Sequence[Axes] | None" = None, *, experiment: str | None = None
    ) -> "Figure":
        """One of the spec's figures, as `ms.figure` draws it."""
        return self._one(experiment).figure(name, ax)

    def _findings(self) -> list[Findings]:
        def of(submission: Submission, questions: Questions) -> Findings:
            view = View(self._store.stages, submission)
            evidence = Evidence(view, lambda name: self._store.view(submission.siblings[name]))
            return Findings(evidence, questions.claims, questions.figures)

        return [of(*each) for each in self._experiments]

    def _one(self, name: str | None) -> Findings:
        named = {each.view.submission.name: each for each in self._findings()}
        if name is None and len(named) == 1:
            return named.popitem()[1]
        if name not in named:
            raise ModelsysError(f"say which `experiment` is meant. {suggest(name or '', named)}")
        return named[name]

    def _printed(self) -> tuple[str, Sequence[str], Sequence[Sequence[Any]]]:
        if self.failures:
            return str(self), ["failures"], [[each] for each in self.failures[:MOST_FAILURES]]
        table = overview(self._findings()[0].view) if len(self._experiments) == 1 else None
        return str(self), table.headings if table else [], table.rows if table else []
