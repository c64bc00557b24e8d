"""From a user's items to trials: whether the targets are classes, which ones, and at which steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...component import Invalid
from .axes import ADVICE
from .sources import Item
from .trials import UNSCORED, Trial

FEW = 20  # So many whole numbers in a row are taken for classes, however uneven their shares.


def class_codes(targets: Sequence[np.ndarray], objective: str | None) -> tuple[Any, ...] | None:
    """What each output stands for, or None for real values. Where it could be either, the user must say."""
    first = targets[0]
    if first.dtype.kind == "U":
        if objective == "regression":
            raise Invalid("the targets are words, which cannot be fitted by regression", "objective")
        return tuple(np.unique(np.concatenate([each.ravel() for each in targets])).tolist())
    is_single = first.ndim == 0 or first.shape[-1] == 1
    are_floats = any(each.dtype.kind == "f" for each in targets)
    if objective == "regression" or (objective is None and are_floats and not is_single):
        return None
    values = np.concatenate([each.ravel() for each in targets]).astype(float)
    values = values[~np.isnan(values) & (values != UNSCORED)]
    if not values.size or not np.isfinite(values).all() or (values % 1).any():
        if objective is None:
            return None
        raise Invalid(
            f"classes must be whole numbers, and {UNSCORED} or NaN leaves a step unscored", "objective"
        )
    codes, counts = np.unique(values.astype(int), return_counts=True)
    if objective is None and are_floats and first.size > 1 and codes[0] < 0:
        return None  # Such as a trace that flips between -1 and 1.
    if objective is None and (are_floats or not _look_like_classes(codes, counts)):
        found = (
            "stored as floats"
            if are_floats
            else f"{len(codes)} different ones from {codes[0]} to {codes[-1]}"
        )
        raise Invalid(
            f"the targets are whole numbers, {found}. Say whether they are `objective: classes` or "
            "`objective: regression`",
            "objective",
        )
    if first.size > 1 and codes[0] == -1 and 0 in codes:
        raise Invalid(
            f"-1 could be a class, or mark steps without one. List the `classes`, or write {UNSCORED} there",
            "classes",
        )
    is_numbered = codes[0] == 0 and codes[-1] < max(10, 2 * len(codes))  # Some may not have come up.
    return tuple(range(codes[-1] + 1)) if is_numbered else tuple(codes.tolist())


def _look_like_classes(codes: np.ndarray, counts: np.ndarray) -> bool:
    if len(codes) <= 2 or (codes[0] == 0 and codes[-1] < 10):
        return True
    is_unbroken = codes[0] in (-1, 0, 1) and codes[-1] - codes[0] == len(codes) - 1
    return is_unbroken and (len(codes) <= FEW or counts.min() >= max(2, counts.mean() / 4))


def as_trial(item: Item, numbers: dict[Any, int] | None) -> Trial:
    """`numbers` has the output of each class."""
    inputs, targets, labels, _ = item
    if inputs.ndim not in (1, 2):
        raise Invalid(f"inputs must be (time, channels) or (channels,), not {inputs.shape}")
    if several := [name for name, value in labels.items() if np.size(value) != 1]:
        raise Invalid(f"the condition '{several[0]}' must be one number or word", "conditions")
    inputs, labels = np.atleast_2d(inputs), {name: np.asarray(each).item() for name, each in labels.items()}
    # Rows of NaN fill out a short trial.
    length = np.flatnonzero(~np.isnan(inputs).all(1)).max(initial=-1) + 1
    if not length or not np.isfinite(inputs[:length]).all():
        raise Invalid(f"its inputs are not all finite. Only whole steps at its end may be NaN. {ADVICE}")
    steps = (
        _real(targets, len(inputs), length)
        if numbers is None
        else _classes(targets, len(inputs), length, numbers)
    )
    if not (np.isfinite(steps) if numbers is None else steps != UNSCORED).any() or np.isinf(steps).any():
        raise Invalid("it needs a finite target")
    if numbers is not None and targets.size == 1:
        labels["target"] = code if isinstance(code := targets.item(), str) else int(code)
    return Trial(inputs[:length], steps, labels)


def _classes(targets: np.ndarray, steps: int, length: int, numbers: dict[Any, int]) -> np.ndarray:
    if targets.size != 1 and targets.shape not in ((steps,), (steps, 1)):
        raise Invalid(
            f"classes must be one number, or one for each of the {steps} steps, not {targets.shape}. For other "
            f"targets, say `objective: regression`. {ADVICE}"
        )
    codes = targets.ravel()[:length].tolist()
    try:
        classes = [UNSCORED if each != each or each == UNSCORED else numbers[each] for each in codes]
    except KeyError as error:
        raise Invalid(
            f"its target {error.args[0]!r} is none of the classes {list(numbers)}", "classes"
        ) from None
    return np.array([UNSCORED] * (length - len(classes)) + classes)


def _real(targets: np.ndarray, steps: int, length: int) -> np.ndarray:
    if targets.ndim == 2 and len(targets) == steps:
        return targets[:length].astype(np.float32, copy=False)
    if targets.ndim > 1:
        raise Invalid(
            f"targets must be ({steps}, outputs), or (outputs,) for the last step, not {targets.shape}. "
            f"{ADVICE}"
        )
    if targets.size == steps > 1:
        raise Invalid(
            f"{steps} targets could be one for each step, or all for the last. Give them as (time, outputs), "
            "with NaN at unscored steps"
        )
    return np.vstack([np.full((length - 1, targets.size), np.nan), targets.ravel()]).astype(np.float32)
