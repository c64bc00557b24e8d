"""Reading a dataset's items as the user keeps them: in arrays, or behind a torch dataset."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from ....errors import in_a_line, suggest
from ...arrays import CLOCKS, length_of, read_as_saved, saved_size
from ...component import Invalid
from .axes import ADVICE, check_default_order, trials_first_by

MAX_BYTES = 4 * 1024**3
ITEM_BYTES = 1000  # What Python spends on the objects of one trial, beside their numbers.
CELL_BYTES = 100  # The same for a cell of a table, while it is read.
Mask = str | bool | None  # The key `mask` of the task.


class Item(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray
    conditions: dict[str, Any]
    mask: np.ndarray | None = None  # If the spec does not say so, it only could be one.


class Items(NamedTuple):
    items: list[Item]
    columns: tuple[str, ...] = ()  # A table's inputs.
    was_misread: bool = False  # By version 1 of the task.


def require_room(needed: float, what: object, field: str) -> None:
    if needed > MAX_BYTES:
        raise Invalid(
            f"{what} would take about {needed / 1024**3:.0f} GiB. A dataset is read into memory whole, and may "
            "take at most 4 GiB",
            field,
        )


def _cost(inputs: Sequence[int], targets: Sequence[int], saved: int) -> int:
    """Of one trial: the bytes that it is saved in, and targets that are laid out for each of its steps."""
    steps = inputs[0] if len(inputs) > 1 else 1
    outputs = targets[-1] if len(targets) and tuple(targets) != (steps,) else 1
    return ITEM_BYTES + saved + steps * max(4 * outputs, 8)


def from_arrays(
    file: Path, inputs: str, targets: str, conditions: Sequence[str], mask: Mask, axes: Sequence[str]
) -> Items:
    """With `axes`, only the trials are put first: each item keeps the order of its other axes."""
    if all(sizes := [saved_size(file, name) for name in (inputs, targets)]):
        (first, _), (second, _) = known = [each for each in sizes if each]
        saved = sum(prod(shape) * width for shape, width in known)
        require_room(saved + prod(first[:1]) * _cost(first[1:], second[1:], 0), file.name, "file")
    fields = [(inputs, "inputs"), (targets, "targets"), *((name, "conditions") for name in conditions)]
    by_columns = tuple(axes) == ("trial", "channel", "time")
    arrays = [read_as_saved(file, name, field, by_columns) for name, field in fields]

    def ordered(array: xr.DataArray) -> np.ndarray:
        return trials_first_by(axes, array, arrays[0]) if axes else _trials_first(array)

    given, wanted, *labels = map(ordered, arrays)
    if len({each.shape[:1] for each in (given, wanted, *labels)}) > 1 or given.ndim < 2:
        shapes = ", ".join(f"{each.name} {each.shape}" for each in arrays)
        place = "the axis that `axes` names" if axes else "the first axis"
        raise Invalid(
            f"trials must lie on {place} of every array, and the shapes are {shapes}. {ADVICE}", "file"
        )
    masks: Any = [None] * len(given)
    if mask:
        masks = ordered(read_as_saved(file, "mask" if mask is True else mask, "mask", by_columns))
        if masks.shape[:1] != given.shape[:1]:
            raise Invalid(f"the mask has the shape {masks.shape}, and there are {len(given)} trials", "mask")
    elif mask is None and "mask" not in (inputs, targets):
        with suppress(Invalid):
            found = ordered(read_as_saved(file, "mask", "mask", by_columns))
            masks = found if found.shape[:1] == given.shape[:1] else masks
    if given.dtype.kind not in "biuf" or wanted.dtype.kind not in "biufU":
        raise Invalid("inputs must be numbers, and targets numbers or words", "file")
    is_stated = bool(axes) or "time" in arrays[0].dims
    steps = None if is_stated else length_of(file, CLOCKS)
    if is_turned := given.ndim == 3 and given.shape[1] != steps == given.shape[2]:
        given, wanted, masks = (
            x.mT if np.ndim(x) == 3 and x.shape[1] != steps == x.shape[2] else x
            for x in (given, wanted, masks)
        )
    elif not is_stated and "trial" not in arrays[0].dims:
        check_default_order(file, given, wanted, [name for name, _ in fields])
    items = [
        Item(each, np.asarray(target), dict(zip(conditions, values, strict=True)), marks)
        for each, target, marks, *values in zip(given, wanted, masks, *labels, strict=True)
    ]
    return Items(items, was_misread=is_turned or any("unwritten" in each.attrs for each in arrays))


def _trials_first(array: xr.DataArray) -> np.ndarray:
    """netCDF's dimensions `trial` and `time` may come in any order, and one channel needs no dimension."""
    trial = ["trial"] if "trial" in array.dims else [dim for dim in array.dims if dim != "time"][:1]
    values = array.transpose(*trial, "time", ..., missing_dims="ignore").values
    return values[..., None] if "time" in array.dims and array.ndim == 2 else values


def from_items(
    source: Any, name: str, inputs: str, targets: str, conditions: Sequence[str], mask: Mask
) -> Items:
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise Invalid(f"{name} needs `__len__` and `__getitem__`, to hold trials out", "name")
    items, count, size = [], len(source), 0
    for number in range(count):
        try:
            whole = source[number]
            item = _item(whole, inputs, targets, conditions)
            items.append(item._replace(mask=_mask_in(whole, mask, (inputs, targets))))
        except Invalid as error:
            raise Invalid(f"item {number} {error}", error.field) from None
        except Exception as error:
            form = "(inputs, target, conditions)" if conditions else "(inputs, target)"
            raise Invalid(f"item {number} cannot be read as {form}: {in_a_line(error)}", "name") from error
        size += _cost(item.inputs.shape, item.targets.shape, item.inputs.nbytes + item.targets.nbytes)
        if number >= 99 or size > MAX_BYTES / 32:  # By then the mean size of an item is known.
            require_room(size * count / len(items), name, "name")
    return Items(items)


def _item(item: Any, inputs: str, targets: str, conditions: Sequence[str]) -> Item:
    if not isinstance(item, Mapping):
        if (inputs, targets) != ("inputs", "targets"):
            raise Invalid("is no mapping, so `inputs` and `targets` name nothing in it", "inputs")
        given, wanted, *rest = item
        labels = next((each for each in rest if isinstance(each, Mapping)), None) or (rest or [None])[0]
        return Item(
            _array(given, "biuf"), _array(wanted), {name: _array(labels[name]) for name in conditions}
        )
    for field, key in (("inputs", inputs), ("targets", targets), *(("conditions", x) for x in conditions)):
        if key not in item:
            raise Invalid(f"has no key '{key}' for `{field}`. {suggest(key, item)}", field)
    return Item(_array(item[inputs], "biuf"), _array(item[targets]), {x: _array(item[x]) for x in conditions})


def _mask_in(item: Any, mask: Mask, taken: Sequence[str]) -> np.ndarray | None:
    """A key of the item or of a mapping in it, or else its first array after the targets."""
    key = mask if isinstance(mask, str) else "mask"
    if mask is False or (mask is None and key in taken):
        return None
    parts = [item] if isinstance(item, Mapping) or not isinstance(item, Sequence) else list(item[2:])
    found = [each[key] for each in parts if isinstance(each, Mapping) and key in each]
    if not isinstance(mask, str) and isinstance(item, Sequence):
        found += parts
    for each in found:
        with suppress(ValueError, TypeError):
            if (values := _array(each, "biuf")).ndim:
                return values
    if mask:
        raise Invalid(f"has no array '{key}', nor one as its third part", "mask")
    return None


def _array(values: Any, kinds: str = "biufU") -> np.ndarray:
    array = np.array(values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else values)
    if array.dtype.kind not in kinds:
        raise ValueError(f"{values!r:.40} is no array of numbers")
    return array
