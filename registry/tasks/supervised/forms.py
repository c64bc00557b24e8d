"""Items in other forms than the plain one: with turned axes, with a mask, or with one-hot targets."""

from collections.abc import Sequence

import numpy as np

from ...component import Invalid
from .sources import Item, Mask
from .trials import UNSCORED


def time_first(item: Item, axes: Sequence[str]) -> Item:
    """`axes` are those of the inputs, with or without `trial`."""
    order = [name for name in axes if name != "trial"]
    if item.inputs.ndim != len(order):
        raise Invalid(f"its inputs have the shape {item.inputs.shape}, which cannot be {order}", "axes")
    if order[-1] != "time":
        return item
    inputs = np.atleast_2d(item.inputs).T

    def turned(values: np.ndarray) -> np.ndarray:
        if values.shape == (len(inputs),):
            return values[:, None]
        if values.ndim != 2 or order == ["time"]:
            return values
        return values.ravel() if values.shape[1] != len(inputs) and 1 in values.shape else values.T

    return Item(
        inputs, turned(item.targets), item.conditions, None if item.mask is None else turned(item.mask)
    )


def masked(item: Item, mask: Mask, objective: str | None) -> Item:
    """With the targets unscored wherever the mask is 0. One that the spec does not mention must be idle."""
    if item.mask is None:
        return item
    marks, targets, steps = (
        np.nan_to_num(np.asarray(item.mask)),
        item.targets,
        len(np.atleast_2d(item.inputs)),
    )
    is_by_step = item.inputs.ndim == 2 and marks.shape in ((steps,), (steps, 1))
    fits = marks.shape == targets.shape or (is_by_step and targets.shape[:1] == (steps,))
    if fits and marks.shape != targets.shape:
        marks = np.broadcast_to(marks.reshape(steps, *[1] * (targets.ndim - 1)), targets.shape)
    if mask is None:
        if marks.dtype.kind in "biuf" and (fits or is_by_step) and marks.size > 1:
            _require_idle(marks, _scored(targets) if fits else ~np.isnan(item.inputs).all(1))
        return item
    if not fits or targets.dtype.kind == "U":
        raise Invalid(
            f"its mask {marks.shape} needs targets that are numbers, with its shape or with one row for each "
            f"step, not {targets.shape}. To end a trial early, make its last inputs NaN",
            "mask",
        )
    if not np.isin(marks, (0, 1)).all():
        raise Invalid(
            "its mask must be 1 where a target counts and 0 elsewhere; it cannot weigh steps", "mask"
        )
    is_real = targets.dtype.kind == "f" or objective == "regression"
    kept = np.where(marks, targets if is_real else targets.astype(int), np.nan if is_real else UNSCORED)
    return item._replace(targets=kept)


def _scored(targets: np.ndarray) -> np.ndarray:
    return (
        np.ones(targets.shape, bool)
        if targets.dtype.kind == "U"
        else np.isfinite(targets) & (targets != UNSCORED)
    )


def _require_idle(marks: np.ndarray, counted: np.ndarray) -> None:
    """A few levels from 0 up make a mask or weights. Anything else is some other record of the trial."""
    levels = np.unique(marks)
    if levels[0] >= 0 and len(levels) <= 4 and (marks[counted] != 1).any():
        raise Invalid(
            "it has what seems to be a mask. Say `mask: true` to score only the targets where that is 1, or "
            "`mask: false` to pass it over",
            "mask",
        )


def from_one_hot(items: list[Item], objective: str | None, are_named: bool) -> tuple[list[Item], int]:
    """With the number of each class in place of its row, and how many there are; or unchanged, and 0.

    Floats stay real values unless the spec asks for classes.
    """
    first = items[0].targets
    kinds = "biuf" if objective == "classes" or are_named else "biu"
    if objective == "regression" or first.ndim not in (1, 2) or (width := first.shape[-1]) < 2:
        return items, 0
    if not all(x.targets.dtype.kind in kinds and x.targets.shape[-1:] == (width,) for x in items):
        return items, 0
    rows = np.concatenate([each.targets.reshape(-1, width) for each in items])
    rows = rows[_scored(rows).any(1)]
    if not (np.isin(rows, (0, 1)).all() and (rows.sum(1) == 1).all()):
        return items, 0
    if first.ndim == 1 and all(len(np.atleast_2d(each.inputs)) == width for each in items):
        if (
            are_named or not rows.any(0).all()
        ):  # As when a response is due at one step, and never at the first.
            return items, 0
        raise Invalid(
            f"{width} targets could be one-hot, or a class for each of the {width} steps. For the first, save "
            "`targets.argmax(-1)`. For the second, say `classes: [0, 1]`",
            "classes",
        )
    return [
        each._replace(targets=np.where(_scored(each.targets).any(-1), each.targets.argmax(-1), UNSCORED))
        for each in items
    ], width
