"""A fixed set of trials, from a torch dataset or from arrays in a file."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import torch
import xarray as xr

from ....errors import in_a_line
from ...arrays import read_as_saved
from ...component import Invalid, param, register
from ...definitions import Borrowing
from ...models.sequence import SequenceNetwork
from ...streams import global_streams, stream
from ..base import Batch, Observation, Signals
from .trials import ENTRIES, UNSCORED, Supervised, Trial, collate

MAX_BYTES = 4 * 1024**3
Item = tuple[np.ndarray, np.ndarray, dict[str, Any]]  # Inputs, targets and conditions, as the user gave them.


@register("dataset")
class Dataset(Supervised, Borrowing):
    """Your own trials: a torch `Dataset` from a plug-in, or arrays in a file. Some are held out.

    A trial's inputs are (time, channels), or (channels,) for a single step. Its target is a class or real
    numbers, for every step or for the last alone. Metrics and analyses see only the held-out trials.
    The metrics are `test_loss`, with `accuracy` and `trial_accuracy` for classes, or else `r_squared`.
    """

    name: str | None = param(None, "A `Dataset` class or function in a plug-in. Items are (inputs, target).")
    args: dict[str, Any] = param(attrs.Factory(dict), "Its arguments.")
    files: dict[str, Path] = param(
        attrs.Factory(dict), "Its arguments that are paths. Their contents count in keys."
    )
    file: Path | None = param(
        None, "In place of `name`: .npz, .mat or netCDF, with trials on the first axis."
    )
    inputs: str = param("inputs", "The file's array of inputs.")
    targets: str = param("targets", "The file's array of targets.")
    conditions: tuple[str, ...] = param(
        (), "Labels of each trial: arrays in the file, or keys of a mapping that is an item's third part."
    )
    objective: Literal["classes", "regression"] | None = param(
        None, "What the targets are. If unset, integers are classes."
    )
    held_out: float = param(0.2, "The share of trials that training never sees.", above=0, below=1)
    split_seed: int = param(
        0, "Chooses them. It is not the run's seed, so that runs share their test trials."
    )

    def __attrs_post_init__(self) -> None:
        if self.name is not None and self.file is not None:
            raise Invalid("give a `name` or a `file`, and not both", "name")
        others = ("args", "files") if self.file else ("inputs", "targets")
        if idle := [key for key in others if getattr(self, key) not in ({}, key)]:
            raise Invalid(f"{idle[0]} goes with `{'name' if self.file else 'file'}`", idle[0])
        if taken := [name for name in self.conditions if name in (*ENTRIES, "target")]:
            raise Invalid(f"a condition cannot be called '{taken[0]}'", "conditions")
        self.borrow(self.name, "name")

    def interface(self) -> Signals:
        first = self._trials[self.split[0][0]]
        return Signals(first.inputs.shape[1], self._classes if self.has_classes else first.targets.shape[1])

    @property
    def has_classes(self) -> bool:
        return self._trials[0].targets.ndim == 1

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        return tuple(self._trials[0].conditions)

    @cached_property
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the training trials, and of the held-out ones."""
        order = stream(self.split_seed, "split").permutation(len(self._trials))
        if not 0 < (count := round(self.held_out * len(order))) < len(order):
            raise Invalid(f"{len(order)} trials are too few to hold out {self.held_out:.0%}", "held_out")
        return np.sort(order[count:]), np.sort(order[:count])

    def training_size(self) -> int:
        return len(self.split[0])

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        pool = self.split[0]
        return collate([self._trials[each] for each in rng.choice(pool, size, replace=size > len(pool))])

    def test_set(self, rng: np.random.Generator) -> list[Trial]:
        return [self._trials[each] for each in self.split[1]]

    def observe(
        self, network: SequenceNetwork, site: str, size: int, rng: np.random.Generator
    ) -> Observation:
        """Over held-out trials, in their order: `size` of them, or all."""
        chosen = np.sort(rng.permutation(self.split[1])[:size])
        seen = self.observe_batch(network, site, collate([self._trials[each] for each in chosen]))
        return attrs.evolve(seen, sources=chosen[seen.trial])

    @cached_property
    def _classes(self) -> int:
        return 1 + int(max(trial.targets.max() for trial in self._trials))

    @cached_property
    def _trials(self) -> list[Trial]:
        if not (self.name or self.file):
            raise Invalid("give the `name` of a Dataset in a plug-in, or a `file` of arrays", "name")
        field = "file" if self.file else "name"
        if not (items := self._from_file(self.file) if self.file else self._from_plugin()):
            raise Invalid("the dataset has no trials", field)
        are_classes, trials = self._are_classes([targets for _, targets, _ in items]), []
        for number, item in enumerate(items):
            try:
                trials.append(_as_trial(*item, are_classes))
                if _widths(trials[-1]) != _widths(trials[0]):
                    raise Invalid("its inputs or targets have another form than those of trial 0")
            except Invalid as error:
                raise Invalid(f"trial {number}: {error}", error.field or field) from None
        return trials

    def _are_classes(self, targets: list[np.ndarray]) -> bool:
        if self.objective is not None or targets[0].dtype.kind != "f":
            return self.objective != "regression"
        is_single = targets[0].ndim == 0 or targets[0].shape[-1] == 1
        if is_single and all(np.all((each >= 0) & (each == each.round())) for each in targets):
            raise Invalid(
                "the targets are whole numbers that are stored as floats. Say whether they are "
                "`objective: classes` or `objective: regression`",
                "objective",
            )
        return False

    def _from_file(self, file: Path) -> list[Item]:
        arrays = [
            read_as_saved(file, name, field)
            for name, field in [(self.inputs, "inputs"), (self.targets, "targets")]
            + [(name, "conditions") for name in self.conditions]
        ]
        inputs, targets, *labels = map(_trials_first, arrays)
        if len({each.shape[:1] for each in (inputs, targets, *labels)}) > 1 or inputs.ndim < 2:
            shapes = ", ".join(f"{each.name} {each.shape}" for each in arrays)
            raise Invalid(
                f"trials must lie on the first axis of every array, and the shapes are {shapes}", "file"
            )
        if inputs.dtype.kind not in "biuf" or targets.dtype.kind not in "biuf":
            raise Invalid("inputs and targets must be numbers; number the classes from 0", "file")
        return [
            (each, target, dict(zip(self.conditions, values, strict=True)))
            for each, target, *values in zip(inputs, targets, *labels, strict=True)
        ]

    def _from_plugin(self) -> list[Item]:
        """Read once, under seeded generators, so that a dataset which draws its items is the same in every run."""
        assert self.definition is not None
        items, size = [], 0
        with global_streams(0, "dataset"):
            source = self.definition.call(**self.args, **{key: str(path) for key, path in self.files.items()})
            if not (hasattr(source, "__len__") and hasattr(source, "__getitem__")):
                raise Invalid(f"{self.name} needs `__len__` and `__getitem__`, to hold trials out", "name")
            for number in range(len(source)):
                try:
                    inputs, targets, *rest = source[number]
                    labels = {name: rest[0][name] for name in self.conditions}
                    items.append((_numbers(inputs), _numbers(targets), labels))
                except Exception as error:
                    form = "(inputs, target, conditions)" if self.conditions else "(inputs, target)"
                    raise Invalid(
                        f"item {number} cannot be read as {form}: {in_a_line(error)}", "name"
                    ) from error
                if (size := size + items[-1][0].nbytes) * len(source) / len(
                    items
                ) > MAX_BYTES and number > 99:
                    raise Invalid(
                        f"{self.name} has over 4 GiB of inputs, and is read into memory whole", "name"
                    )
        return items


def _trials_first(array: xr.DataArray) -> np.ndarray:
    """netCDF's dimensions `trial` and `time` may come in any order, and one channel needs no dimension."""
    trial = ["trial"] if "trial" in array.dims else [dim for dim in array.dims if dim != "time"][:1]
    values = array.transpose(*trial, "time", ..., missing_dims="ignore").values
    return values[..., None] if "time" in array.dims and array.ndim == 2 else values


def _numbers(values: Any) -> np.ndarray:
    array = np.array(values.detach().cpu().numpy() if isinstance(values, torch.Tensor) else values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{values!r:.40} is no array of numbers")
    return array


def _widths(trial: Trial) -> tuple[Any, ...]:
    return trial.inputs.shape[1:], trial.targets.shape[1:], list(trial.conditions)


def _as_trial(inputs: np.ndarray, targets: np.ndarray, labels: dict[str, Any], are_classes: bool) -> Trial:
    if inputs.ndim not in (1, 2):
        raise Invalid(f"inputs must be (time, channels) or (channels,), not {inputs.shape}")
    if several := [name for name, value in labels.items() if np.size(value) != 1]:
        raise Invalid(f"the condition '{several[0]}' must be one number or word", "conditions")
    inputs, labels = np.atleast_2d(inputs), {name: np.asarray(each).item() for name, each in labels.items()}
    length = (
        np.flatnonzero(~np.isnan(inputs).all(1)).max(initial=-1) + 1
    )  # Rows of NaN fill out a short trial.
    if not length or not np.isfinite(inputs[:length]).all():
        raise Invalid("its inputs are not all finite. Only whole steps at its end may be NaN")
    if are_classes:
        steps = _class_targets(targets, len(inputs), length)
        labels |= {"target": steps[-1]} if targets.size == 1 else {}
    else:
        steps = _real_targets(targets, len(inputs), length)
    if not (steps != UNSCORED if are_classes else np.isfinite(steps)).any() or np.isinf(steps).any():
        raise Invalid("it needs a finite target")
    return Trial(inputs[:length], steps, labels)


def _class_targets(targets: np.ndarray, steps: int, length: int) -> np.ndarray:
    if targets.size != 1 and targets.shape not in ((steps,), (steps, 1)):
        raise Invalid(
            f"classes must be one number, or one for each of the {steps} steps, not {targets.shape}. For other "
            "targets, say `objective: regression`"
        )
    classes = np.nan_to_num(targets.astype(float).ravel(), nan=UNSCORED)
    if ((classes != classes.round()) | ((classes < 0) & (classes != UNSCORED))).any():
        raise Invalid(f"classes are numbered from 0, and {UNSCORED} or NaN leaves a step unscored")
    return (classes[:length] if targets.size > 1 else np.append([UNSCORED] * (length - 1), classes)).astype(
        int
    )


def _real_targets(targets: np.ndarray, steps: int, length: int) -> np.ndarray:
    if targets.ndim == 2 and len(targets) == steps:
        return targets[:length].astype(np.float32)
    if targets.ndim > 1:
        raise Invalid(
            f"targets must be ({steps}, outputs), or (outputs,) for the last step, not {targets.shape}"
        )
    if targets.size == steps > 1:
        raise Invalid(
            f"{steps} targets could be one for each step, or all for the last. Give them as (time, outputs), "
            "with NaN at unscored steps"
        )
    return np.vstack([np.full((length - 1, targets.size), np.nan), targets.ravel()]).astype(np.float32)
