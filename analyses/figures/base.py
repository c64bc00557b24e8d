"""What a figure promises, and what the general kinds share."""

import io
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import attrs
import pandas as pd

from ...registry.component import REQUIRED, Component, param, schema
from ...registry.unwritten import unwritten
from ...storage.labels import shown
from ...storage.submission import Submission
from ...storage.view import KEY
from ..evidence import VALUE, Evidence, Filter, NoEvidence, Query

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas

RESULT = "result"  # The pseudo-axis along which a plot of several results tells them apart.
ABSENT = "is absent"  # A column of tables. The space keeps it apart from any axis or dimension.
MOST_RUN_PANELS = 8


@schema
class Figure(Component, kind="figure"):
    """Write `draw`. It gets results from `evidence.table(query)` or `evidence.view.load(stage)`."""

    title: str | None = param(None, "Shown above the figure.")
    size: tuple[float, float] | None = param(
        None, "Width and height in inches. If unset, it grows with the panels.", at_least=1, at_most=50
    )
    experiments: tuple[str, ...] = param((), "Specs to pool along `experiment`, in place of this one.")

    def check(self, submission: Submission) -> None:
        """Raise `Invalid` if the experiment will lack what is to be drawn."""

    def draw(self, canvas: "Canvas", evidence: Evidence) -> None:
        raise unwritten(self, "draw")

    def drawn(self, evidence: Evidence, axes: "Axes | Sequence[Axes] | None" = None) -> "Canvas":
        """On a new figure, or in the given axes."""
        # Imported here so that validating a spec does not wait for matplotlib.
        from matplotlib import rc_context

        from .canvas import BorrowedCanvas, OwnCanvas, caption
        from .style import STYLE

        evidence = evidence.pooling(self.experiments)
        # A plug-in's figure may have a `size` of its own, with another meaning.
        size = self.size if attrs.fields(type(self)).size.inherited else None  # type: ignore[arg-type]
        with rc_context(STYLE):
            canvas: Any = OwnCanvas(layout="constrained") if axes is None else BorrowedCanvas(axes)
            canvas.wanted_size = canvas.wanted_size or size
            self.draw(canvas, evidence)
            if size:
                canvas.set_size_inches(size)
            caption(canvas, self.title, evidence.notes)
        return canvas if axes is None else canvas.figure.figure

    def render(self, evidence: Evidence, file_format: str = "png") -> bytes:
        self.drawn(evidence).savefig(image := io.BytesIO(), format=file_format)
        return image.getvalue()


@schema
class Plot(Figure):
    """A figure of queried values. It averages over the axes and dimensions that it does not show."""

    of: str | tuple[str, ...] = param(REQUIRED, "stage.variable, or several, which form an axis `result`.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis or dimension.")
    only: Filter | None = param(None, "Keep only the runs that pass this test.")
    panels: str | None = param(None, "An axis or dimension with one panel for each label.")
    label: str | None = param(None, "What to call the values, if not their own name.")

    def shows(self) -> list[str | None]:
        """The axes and dimensions that the figure names, besides `panels`."""
        return []

    def query(self, of: str) -> Query:
        return Query(of=of, where=self.where, only=self.only)

    def results(self) -> tuple[str, ...]:
        return (self.of,) if isinstance(self.of, str) else self.of

    def check(self, submission: Submission) -> None:
        for of in self.results():
            self.query(of).check(
                submission, *(name for name in [self.panels, *self.shows()] if name != RESULT)
            )

    def drawn_rows(self, table: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
        return finished(table, evidence)

    def _with_absent(self, of: str, evidence: Evidence) -> pd.DataFrame:
        """The rows to draw, and then one with no value for each run that is unfinished or left out."""
        table = evidence.table(self.query(of))
        drawn = self.drawn_rows(table, evidence)
        if self.only:
            table = evidence.table(Query(of=of, where=self.where))
        absent = table[~table[KEY].isin(drawn[KEY].unique())].drop_duplicates("run")
        absent = absent.assign(**{VALUE: float("nan")}, **dict.fromkeys(table.attrs["dims"]))
        whole = (
            pd.concat([drawn.assign(**{ABSENT: False}), absent.assign(**{ABSENT: True})])
            if len(absent)
            else drawn.assign(**{ABSENT: False})
        )
        whole.attrs = drawn.attrs
        return whole

    def apart(self, table: pd.DataFrame, evidence: Evidence) -> tuple[Self, pd.DataFrame]:
        """So that labels which mean something else in each run are never averaged: a panel a run, or one run."""
        named, drawn = [name for name in (self.panels, *self.shows()) if name], table[~table[ABSENT]]
        if not (arbitrary := [name for name in named if evidence.is_arbitrary(name, drawn, self.results())]):
            return self, table
        apart = [name for name in named if name in table.attrs["axes"] or name == RESULT]
        groups = [rows for _, rows in drawn.groupby(apart, dropna=False)] if apart else [drawn]
        pooled = [
            x for x in table.attrs["axes"] if x not in named and any(rows[x].nunique() > 1 for rows in groups)
        ]
        if not pooled:
            return self, table
        why = f"each run numbers its {arbitrary[0]}s in its own way, so"
        if self.panels is None and len(pooled) == 1 and drawn[pooled[0]].nunique() <= MOST_RUN_PANELS:
            evidence.note(f"{why} runs are not averaged")
            return self.changed(panels=pooled[0]), drawn
        first = {name: drawn[name].dropna().iloc[0] for name in pooled}
        evidence.note(
            f"{why} only {', '.join(f'{name} = {shown(label)}' for name, label in first.items())} is shown"
        )
        return self, table[
            pd.concat([table[x].isna() | (table[x] == label) for x, label in first.items()], axis=1).all(
                axis=1
            )
        ]

    def table(self, evidence: Evidence) -> pd.DataFrame:
        """Rows that are `ABSENT` stand for runs with nothing to draw."""
        tables = [self._with_absent(of, evidence) for of in self.results()]
        names = [each.attrs["descriptions"][VALUE]["long_name"] for each in tables]
        names = names if len(set(names)) == len(names) else list(self.results())
        labelled = [each.assign(**{RESULT: name}) for each, name in zip(tables, names, strict=True)]
        table = pd.concat(labelled, ignore_index=True)
        table.attrs = tables[0].attrs
        if self.label or len(tables) > 1:
            table.attrs["descriptions"][VALUE] = {"long_name": self.label or "value"}
        for name in filter(None, [self.panels, *self.shows()]):
            if name not in table:
                raise NoEvidence(f"'{name}' does not affect {' or '.join(self.results())}")
        return table


def finished(table: pd.DataFrame, evidence: Evidence, states: tuple[str, ...] = ("done",)) -> pd.DataFrame:
    done = table[table["state"].isin(states)]
    if done.empty:
        raise NoEvidence("no finished run has these results")
    if missing := table["run"].nunique() - done["run"].nunique():
        failed, runs = table.loc[table["state"] == "failed", "run"].nunique(), table["run"].nunique()
        for count, state in ((failed, "failed"), (missing - failed, "are unfinished")):
            if count:
                evidence.note(f"{count} of {runs} runs {state}")
    return done


def coverage(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """For each combination of labels: the mean, the runs that `have` a value there, and the runs that `could`."""
    outer = [name for name in columns if name not in table.attrs["dims"]]
    runs = table.assign(**{VALUE: table[VALUE].astype(float), "run": table[KEY] + table[RESULT], "all": 0})
    inner = runs[~runs[ABSENT]] if len(outer) < len(columns) else runs
    known = inner.assign(run=inner["run"].where(inner[VALUE].notna()))
    cells = known.groupby(columns, dropna=False, sort=False).agg(
        mean=(VALUE, "mean"), have=("run", "nunique")
    )
    could = runs.groupby(["all", *outer], dropna=False, sort=False)["run"].nunique().rename("could")
    as_objects = dict.fromkeys(outer, object)
    return (
        cells.reset_index()
        .assign(all=0)
        .astype(as_objects)
        .merge(could.reset_index().astype(as_objects), "left")
    )


def axis_title(table: pd.DataFrame, column: str, width: int = 42) -> str:
    described = table.attrs["descriptions"].get(column, {"long_name": column})
    return textwrap.fill(
        described["long_name"] + (f" ({described['units']})" if "units" in described else ""), width
    )


def split(table: pd.DataFrame, column: str | None) -> Iterator[tuple[Any, pd.DataFrame]]:
    """The rows of each label, in the order in which labels first appear."""
    yield from table.groupby(column, dropna=False, sort=False) if column else [(None, table)]


def labels_of(table: pd.DataFrame, column: str | None) -> list[Any]:
    return [label for label, _ in split(table, column)]
