"""What a figure promises, and what the general kinds share."""

import io
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import attrs
import pandas as pd

from ...registry.component import REQUIRED, Component, param, schema
from ...registry.unwritten import unwritten
from ...storage.submission import Submission
from ..evidence import VALUE, Evidence, Filter, NoEvidence, Query

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

RESULT = "result"  # The pseudo-axis along which a plot of several results tells them apart.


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

    def render(self, evidence: Evidence, file_format: str = "png") -> bytes:
        # Imported here so that validating a spec does not wait for matplotlib.
        from matplotlib import rc_context
        from matplotlib.figure import Figure as Canvas

        from .style import STYLE

        evidence, image = evidence.pooling(self.experiments), io.BytesIO()
        with rc_context(STYLE):
            canvas = Canvas(layout="constrained")
            self.draw(canvas, evidence)
            # A plug-in's figure may have a `size` of its own, with another meaning.
            if attrs.fields(type(self)).size.inherited and self.size:  # type: ignore[arg-type]
                canvas.set_size_inches(self.size)
            if self.title:
                canvas.suptitle(textwrap.fill(self.title, int(11 * canvas.get_figwidth())))
            if evidence.notes:
                notes = textwrap.fill("; ".join(evidence.notes), int(17 * canvas.get_figwidth()))
                canvas.supxlabel(notes, fontsize=7, color="0.35")
            canvas.savefig(image, format=file_format)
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

    def table(self, evidence: Evidence) -> pd.DataFrame:
        tables = [self.drawn_rows(evidence.table(self.query(of)), evidence) for of in self.results()]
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
        evidence.note(f"{missing} of {table['run'].nunique()} runs are unfinished and not shown")
    return done


def axis_title(table: pd.DataFrame, column: str) -> str:
    described = table.attrs["descriptions"].get(column, {"long_name": column})
    return textwrap.fill(
        described["long_name"] + (f" ({described['units']})" if "units" in described else ""), 42
    )


def split(table: pd.DataFrame, column: str | None) -> Iterator[tuple[Any, pd.DataFrame]]:
    """The rows of each label, in the order in which labels first appear."""
    yield from table.groupby(column, dropna=False, sort=False) if column else [(None, table)]


def labels_of(table: pd.DataFrame, column: str | None) -> list[Any]:
    return [label for label, _ in split(table, column)]
