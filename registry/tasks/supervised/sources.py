"""Reading a dataset's items as the user keeps them: in arrays, in a table, or behind a torch dataset."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import xarray as xr

from ....errors import in_a_line, suggest
from ...arrays import CLOCKS, length_of, read_as_saved, saved_size
from ...component import Invalid
from ...tables import Table, read_table

MAX_BYTES = 4 * 1024**3
ITEM_BYTES = 1000  # What Python spends on the objects of one trial, beside their numbers.
CELL_BYTES = 100  # The same for a cell of a table, while it is read.
BOOKKEEPING = (*CLOCKS, "id", "index", "trial")
Names = str | tuple[str, ...]


class Item(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray
    conditions: dict[str, Any]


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


def from_arrays(file: Path, inputs: str, targets: str, conditions: Sequence[str]) -> Items:
    if all(sizes := [saved_size(file, name) for name in (inputs, targets)]):
        (first, _), (second, _) = known = [each for each in sizes if each]
        saved = sum(prod(shape) * width for shape, width in known)
        require_room(saved + prod(first[:1]) * _cost(first[1:], second[1:], 0), file.name, "file")
    fields = [(inputs, "inputs"), (targets, "targets"), *((name, "conditions") for name in conditions)]
    arrays = [read_as_saved(file, name, field) for name, field in fields]
    given, wanted, *labels = map(_trials_first, arrays)
    if len({each.shape[:1] for each in (given, wanted, *labels)}) > 1 or given.ndim < 2:
        shapes = ", ".join(f"{each.name} {each.shape}" for each in arrays)
        raise Invalid(
            f"trials must lie on the first axis of every array, and the shapes are {shapes}", "file"
        )
    if given.dtype.kind not in "biuf" or wanted.dtype.kind not in "biufU":
        raise Invalid("inputs must be numbers, and targets numbers or words", "file")
    steps = None if "time" in arrays[0].dims else length_of(file, CLOCKS)
    if is_turned := given.ndim == 3 and given.shape[1] != steps == given.shape[2]:
        given, wanted = (
            x.mT if x.ndim == 3 and x.shape[1] != steps == x.shape[2] else x for x in (given, wanted)
        )
    items = [
        Item(each, np.asarray(target), dict(zip(conditions, values, strict=True)))
        for each, target, *values in zip(given, wanted, *labels, strict=True)
    ]
    return Items(items, was_misread=is_turned or any("unwritten" in each.attrs for each in arrays))


def _trials_first(array: xr.DataArray) -> np.ndarray:
    """netCDF's dimensions `trial` and `time` may come in any order, and one channel needs no dimension."""
    trial = ["trial"] if "trial" in array.dims else [dim for dim in array.dims if dim != "time"][:1]
    values = array.transpose(*trial, "time", ..., missing_dims="ignore").values
    return values[..., None] if "time" in array.dims and array.ndim == 2 else values


def from_table(
    file: Path, inputs: Names | None, targets: Names, conditions: Sequence[str], header: bool | None
) -> Items:
    """A row is a trial of one step. Without `inputs`, they are the columns that have no other use."""
    require_room(file.stat().st_size * CELL_BYTES / 8, file.name, "file")
    table, wanted = read_table(file, header), _listed(targets)
    require_room(len(table.cells) * ITEM_BYTES, file.name, "file")
    for field, names in (("inputs", _listed(inputs or ())), ("targets", wanted), ("conditions", conditions)):
        if absent := [name for name in names if name not in table.cells]:
            advice = suggest(absent[0], table.cells.columns)
            raise Invalid(f"{file.name} has no column '{absent[0]}' for `{field}`. {advice}", field)
    columns = _listed(inputs or tuple(x for x in table.data_columns() if x not in (*wanted, *conditions)))
    if not inputs and (odd := [name for name in columns if name.lower() in BOOKKEEPING]):
        raise Invalid(f"'{odd[0]}' in {file.name} may be no input; list the columns under `inputs`", "inputs")
    if not columns or {*columns} & {*wanted}:
        raise Invalid("the inputs must be one or more columns other than the targets", "inputs")
    given = np.column_stack([table.numbers(name) for name in columns])
    answers = (
        _column(table, targets)
        if isinstance(targets, str)
        else np.column_stack([*map(table.numbers, wanted)])
    )
    labels = {name: _column(table, name) for name in conditions}
    items = [
        Item(each, np.asarray(answers[row]), {name: values[row] for name, values in labels.items()})
        for row, each in enumerate(given)
    ]
    return Items(items, columns)


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def _column(table: Table, name: str) -> np.ndarray:
    """Words if none of its cells is a number, and otherwise integers or floats."""
    table.refuse(table.blanks(name), name, "is a missing value; fill it in or remove the row")
    if np.isnan(table.parsed(table.cells[name])).all():
        return table.cells[name].to_numpy().astype(str)
    values = table.numbers(name)
    return values.astype(int) if (values % 1 == 0).all() else values


def from_items(source: Any, name: str, inputs: str, targets: str, conditions: Sequence[str]) -> Items:
    if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
        raise Invalid(f"{name} needs `__len__` and `__getitem__`, to hold trials out", "name")
    items, count, size = [], len(source), 0
    for number in range(count):
        try:
            items.append(item := _item(source[number], inputs, targets, conditions))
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
        return Item(
            _array(given, "biuf"), _array(wanted), {name: _array(rest[0][name]) for name in conditions}
        )
    for field, key in (("inputs", inputs), ("targets", targets), *(("conditions", x) for x in conditions)):
        if key not in item:
            raise Invalid(f"has no key '{key}' for `{field}`. {suggest(key, item)}", field)
    return Item(_array(item[inputs], "biuf"), _array(item[targets]), {x: _array(item[x]) for x in conditions})


def _array(values: Any, kinds: str = "biufU") -> np.ndarray:
    array = np.array(values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else values)
    if array.dtype.kind not in kinds:
        raise ValueError(f"{values!r:.40} is no array of numbers")
    return array
