"""Rows of images, such as rate maps or attention patterns."""

import textwrap
from typing import Any

import attrs
import numpy as np
import xarray as xr
from matplotlib.figure import Figure as Canvas

from ...registry.component import REQUIRED, Invalid, param, register
from ...storage.labels import shown
from ...storage.submission import Submission
from ...storage.view import View
from ..evidence import Evidence, NoEvidence, Query, declared_dims
from .base import Figure
from .style import colour_scale


def first_runs(view: View, stage: str, where: dict[str, Any], axis: str | None) -> list[dict[str, Any]]:
    """For each label of `axis`, the labels of the first selected run that has finished `stage`."""
    submission = view.submission
    first: dict[str, dict[str, Any]] = {}
    for run in view.runs(where):
        if (key := submission.stages[stage].keys[run]) and view.resolver.result(key):
            first.setdefault(shown(submission.labels(run).get(axis or "")), submission.labels(run))
    return list(first.values())


@register("gallery")
class Gallery(Figure):
    """A result's last two dimensions as images, each on its own colour scale. A row shows one run."""

    of: str = param(REQUIRED, "The result, as stage.variable. Any third dimension runs along the row.")
    where: dict[str, Any] = param(attrs.Factory(dict), "A label, or several, for any axis or dimension.")
    rows: str | None = param(None, "An axis with a row for each label, showing its first finished run.")
    sort_by: str | None = param(None, "A result with a value for each image. The highest come first.")
    count: int = param(8, "Images in a row.", at_least=1, at_most=32)
    vertical: str | None = param(None, "The dimension that runs upward, if not the last.")

    def check(self, submission: Submission) -> None:
        Query(of=self.of, where=self.where).check(submission, self.rows, self.vertical)
        dims = [dim for dim in declared_dims(submission, self.of) if dim not in self.where]
        if len(dims) < 2 or len(dims) > 3:
            raise Invalid(f"a gallery shows two dimensions, or three; after `where`, {self.of} has {dims}")
        if self.sort_by and (len(dims) < 3 or dims[0] not in declared_dims(submission, self.sort_by)):
            raise Invalid(f"{self.sort_by} has no value for each image of {self.of}")

    def draw(self, canvas: Canvas, evidence: Evidence) -> None:
        views = [evidence.sibling(name) for name in evidence.experiments] or [evidence.view]
        chosen = [(view, labels) for view in views for labels in self._runs(view)]
        if not chosen:
            raise NoEvidence("no finished run has these results")
        rows = [self._images(view, labels) for view, labels in chosen]
        width = max(len(captions) for _, captions in rows)
        side = 1.15 if width > 3 else 2.6
        canvas.set_size_inches(max(side * width + 0.6, 4.5), (side + 0.2) * len(rows) + 0.8)
        grid = canvas.subplots(len(rows), width, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for line, (images, captions), (_, labels) in zip(grid, rows, chosen, strict=True):
            name = shown(labels.get(self.rows)) if self.rows else ""
            line[0].set_ylabel(textwrap.fill(name, 14), fontsize=8)
            for number, axes in enumerate(line):
                axes.spines[:].set_visible(False)
                if number < len(captions):
                    axes.imshow(
                        images[number],
                        origin="lower",
                        interpolation="nearest",
                        **colour_scale(images[number].values),
                    )
                    axes.set_title(captions[number], fontsize=8, pad=2)
        up, across = (_extent(images[dim]) for dim in images.dims[-2:])
        evidence.note(f"{images.attrs['long_name']}; across: {across}; up: {up}")
        evidence.note("each row is one run, and each image has its own colour scale")
        if any(bool(images.isnull().any()) for images, _ in rows):
            evidence.note("grey: no value")
        if self.sort_by:
            evidence.note(f"above each image: {self.sort_by}")

    def _runs(self, view: View) -> list[dict[str, Any]]:
        dims = declared_dims(view.submission, self.of)
        on_axes = {name: wanted for name, wanted in self.where.items() if name not in dims}
        return first_runs(view, self.of.partition(".")[0], on_axes, self.rows)

    def _load(self, view: View, of: str, labels: dict[str, Any]) -> xr.DataArray:
        stage, _, variable = of.partition(".")
        inner = {dim: self.where[dim] for dim in declared_dims(view.submission, of) if dim in self.where}
        return view.load(stage, [variable], labels | inner, "runs")[variable].isel(run=0)

    def _images(self, view: View, labels: dict[str, Any]) -> tuple[xr.DataArray, list[str]]:
        images = self._load(view, self.of, labels)
        images = images.transpose(..., self.vertical or images.dims[-1], *self._across(images))
        if images.ndim == 2:
            return images.expand_dims("image"), [""]
        item = images.dims[0]
        if self.sort_by is None:
            return images[: self.count], [
                f"{item} {shown(label)}" for label in images[item].values[: self.count]
            ]
        scores = self._load(view, self.sort_by, labels).sel({item: images[item].values}).values
        best = np.argsort(-scores)[: self.count]  # NaN sorts last.
        return images[best], [f"{score:.2f}" for score in scores[best]]

    def _across(self, images: xr.DataArray) -> list[Any]:
        return [dim for dim in images.dims[-2:] if dim != (self.vertical or images.dims[-1])]


def _extent(coordinate: xr.DataArray) -> str:
    first, last = (shown(label) for label in coordinate.values[[0, -1]].tolist())
    return f"{coordinate.attrs['long_name']}, {first} to {last} {coordinate.attrs.get('units', '')}".strip()
