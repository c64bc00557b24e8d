"""A fixed set of trials, from a torch dataset, from arrays in a file or from a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Literal, Self
from weakref import WeakValueDictionary

import attrs
import numpy as np

from ...component import Invalid, param, register
from ...definitions import LISTED, UsesPlugin
from ...models.sequence import SequenceNetwork
from ...streams import global_streams, stream
from ...tables import SUFFIXES
from ..base import Batch, Observation, Signals, Task
from .events import periods_from
from .forms import from_one_hot, masked, time_first
from .sources import Items, from_arrays, from_items
from .tabled import from_table
from .targets import as_trial, class_codes
from .trials import ENTRIES, Supervised, Trial, collate


@attrs.frozen(eq=False)
class Contents:
    trials: list[Trial]
    codes: tuple[Any, ...] | None  # The class that each output stands for.
    columns: tuple[str, ...]  # A table's inputs.
    was_misread: bool  # By version 1 of the task.
    scope: object  # Kept alive, since its id is in the key under which this is shared.


# Tasks that differ only in their split, as the folds of a sweep do, hold one copy between them.
_SHARED: WeakValueDictionary[Any, Contents] = WeakValueDictionary()


@register("dataset")
class Dataset(Supervised, UsesPlugin):
    """Your own trials: a torch `Dataset` from a plug-in, arrays in a file, or a table. Some are held out.

    A trial's inputs are (time, channels), or (channels,) for a single step. Its target is a class or real
    numbers, for every step or for the last alone. Metrics and analyses see only the held-out trials.
    The metrics are `test_loss`, with `accuracy` and `trial_accuracy` for classes, or else `r_squared`.
    """

    split_fields = {"held_out": "at_most", "split_seed": "equal"}

    name: str | None = param(
        None, "A `Dataset` class or function in a plug-in. Items are (inputs, target), or mappings."
    )
    args: dict[str, Any] = param(attrs.Factory(dict), "Its arguments.")
    files: dict[str, Path] = param(
        attrs.Factory(dict), "Its arguments that are paths. Their contents count in keys."
    )
    file: Path | None = param(
        None, "In place of `name`: .npz, .mat or netCDF, with trials on the first axis; or a table of rows."
    )
    inputs: str | tuple[str, ...] = param(
        "inputs", "The array or key of the inputs. In a table, their columns: by default all that are left."
    )
    targets: str | tuple[str, ...] = param("targets", "The array, key, column or columns of the targets.")
    conditions: tuple[str, ...] = param(
        (),
        "Labels of each trial: arrays, columns, or keys of an item or of a mapping that is its third part.",
    )
    events: tuple[str, ...] = param(
        (),
        "Times in each trial, named as conditions are. Each begins a period that lasts until the next event.",
        absent_at=(),
    )
    dt: float | None = param(
        None,
        "The length of a step in the events' unit. If unset, events count steps.",
        above=0,
        absent_at=None,
    )
    start_time: float = param(0.0, "The time of a trial's first step, on the events' clock.", absent_at=0.0)
    objective: Literal["classes", "regression"] | None = param(
        None, "What the targets are. If unset, words and a few integers in a row are classes."
    )
    classes: tuple[int | str, ...] = param(
        (), "The class that each output stands for. By default, those of the targets in order.", absent_at=()
    )
    header: bool | None = param(
        None, "Whether a table begins with a row of names, where that is not plain.", absent_at=None
    )
    axes: tuple[Literal["trial", "time", "channel"], ...] = param(
        (), "The order of the inputs' axes, if it is not trial, time, channel.", absent_at=()
    )
    mask: bool | str | None = param(
        None,
        "Targets count only where this array or key is 1. True is `mask`, or an item's third part; false ignores it.",
        absent_at=None,
    )
    trial_column: str | tuple[str, ...] = param(
        (), "In a table with a row for each step: the column or columns that tell trials apart.", absent_at=()
    )
    held_out: float = param(0.2, "The share of trials that training never sees.", above=0, below=1)
    split_seed: int = param(
        0, "Chooses them. It is not the run's seed, so that runs share their test trials."
    )

    def __attrs_post_init__(self) -> None:
        if self.name is not None and self.file is not None:
            raise Invalid("give a `name` or a `file`, and not both", "name")
        if self.file and (idle := [key for key in ("args", "files") if getattr(self, key)]):
            raise Invalid(f"{idle[0]} goes with `name`", idle[0])
        for key in ("inputs", "targets", "header"):
            if not (self._is_table or isinstance(getattr(self, key), str | None)):
                raise Invalid(f"{key} can be given so only for a table", key)
        for key in ("axes", "mask") if self._is_table else ("trial_column",):
            if getattr(self, key):
                raise Invalid(f"{key} is {'not' if self._is_table else 'only'} for a table", key)
        if self.axes and ("trial" not in self.axes or not 2 <= len(self.axes) == len({*self.axes})):
            raise Invalid("axes must name trial, and time or channel or both, once each", "axes")
        if self.classes and (self.objective == "regression" or len({*self.classes}) < len(self.classes)):
            raise Invalid("classes must all differ, and do not go with regression", "classes")
        if taken := [name for name in self.conditions if name in (*ENTRIES, "target")]:
            raise Invalid(f"a condition cannot be called '{taken[0]}'", "conditions")
        if (self.dt or self.start_time) and not self.events:
            raise Invalid("dt and start_time say how to read `events`, and there are none", "events")
        self.look_up(self.name, "name")

    @property
    def version(self) -> int:  # type: ignore[override]
        """Version 1 numbered classes from 0 whatever their codes, and missed gaps and turned axes in files."""
        return 2 if (self.name or self.file) and self._contents.was_misread else 1

    @property
    def _is_table(self) -> bool:
        return self.file is not None and self.file.suffix.lower() in SUFFIXES

    def interface(self) -> Signals:
        first, codes = self._trials[self.split[0][0]], self._contents.codes
        return Signals(first.inputs.shape[1], len(codes) if codes else first.targets.shape[1])

    @property
    def has_classes(self) -> bool:
        return self._contents.codes is not None

    def adapted(self, built_for: Task, trained_on: Sequence[Task]) -> Self:
        """Another file's classes and columns mean what they meant to the network."""
        if not isinstance(built_for, Dataset):
            return self
        own, known, changes = self._contents, built_for._contents, dict[str, Any]()
        if own.codes and known.codes and {*own.codes} <= {*known.codes} and own.codes != known.codes:
            changes["classes"] = known.codes
        if {*own.columns} == {*known.columns} and own.columns != known.columns:
            changes["inputs"] = known.columns
        return self.changed(**changes) if changes else self

    def has_source_of(self, other: Task) -> bool:
        """A copy of a file, or a longer draw from the same generator, begins with the same trial."""
        if not isinstance(other, Dataset):
            return False
        is_same_table = self._is_table and self.file == other.file
        return is_same_table or np.array_equal(self._trials[0].inputs, other._trials[0].inputs)

    def check_unseen(self, trained: Task) -> None:
        """By their contents, since another file or other `args` may give the same trials in other places."""
        super().check_unseen(trained)
        if not isinstance(trained, Dataset) or self._contents is trained._contents:
            return
        seen, unseen = (trained._digests(part) for part in trained.split)
        tested, known = self._digests(self.split[1]), set(seen)
        if not (count := len((known - set(unseen)).intersection(tested))):
            return
        # Where there are few possible inputs, new trials repeat old ones as often as the first test set does.
        chance, found = (np.mean([each in known for each in part]) for part in (unseen, tested))
        error = np.sqrt(chance * (1 - chance) * (1 / len(unseen) + 1 / len(tested)))
        if found > chance + 3 * error:
            raise Invalid(
                f"{count} of the held-out trials were trained on, since the same trials are in other places here, "
                "and so are split otherwise. Test on the same trials in the same order, or on new ones",
                self._field if self.file != trained.file else "held_out",
            )

    def _digests(self, numbers: np.ndarray) -> list[bytes]:
        """Of those trials' inputs as a network gets them. Adding 0 makes -0 and 0 alike."""
        given = (self._trials[each].inputs.astype(np.float32) + 0 for each in numbers)
        return [blake2b(each.tobytes(), digest_size=16).digest() for each in given]

    @cached_property
    def trial_conditions(self) -> tuple[str, ...]:
        return tuple(self._trials[0].conditions)

    @property
    def periods(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.events

    def class_names(self) -> Sequence[Any]:
        return self._contents.codes or ()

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
        return next(self.observations(network, site, size, size, rng))

    def observations(
        self, network: SequenceNetwork, site: str, size: int, at_once: int, rng: np.random.Generator
    ) -> Iterator[Observation]:
        chosen = np.sort(rng.permutation(self.split[1])[:size])
        for part in np.split(chosen, range(at_once, len(chosen), at_once)):
            seen = self.observe_batch(network, site, collate([self._trials[each] for each in part]))
            yield attrs.evolve(seen, sources=part[seen.trial])

    @property
    def _trials(self) -> list[Trial]:
        return self._contents.trials

    @cached_property
    def _contents(self) -> Contents:
        if not (self.name or self.file):
            raise Invalid("give the `name` of a Dataset in a plug-in, or a `file` of arrays", "name")
        # A plug-in's code may read anything, so what it gave serves only while that plug-in is in force.
        scope = None if self.file else LISTED[-1] if LISTED else self.definition
        status = self.file.stat() if self.file and self.file.exists() else None
        source = status and (self.file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        options = (self.args, self.files, self.inputs, self.targets, self.conditions, self.header)
        forms = (self.axes, self.mask, self.trial_column, self.events, self.dt, self.start_time)
        key = (source, id(scope), self.name, repr(options), forms, self.objective, self.classes)
        if (contents := _SHARED.get(key)) is None:
            try:
                contents = _SHARED[key] = self._interpreted(self._read(), scope)
            except MemoryError:
                raise Invalid(
                    "the dataset is read into memory whole, and does not fit", self._field
                ) from None
        return contents

    @property
    def _field(self) -> str:
        return "file" if self.file else "name"

    def _read(self) -> Items:
        if self.file and self._is_table:
            inputs = None if self.inputs == "inputs" else self.inputs
            return from_table(
                self.file, inputs, self.targets, self.conditions, self.header, self.trial_column, self.events
            )
        keys = (
            str(self.inputs),
            str(self.targets),
            (*{*self.events} - {*self.conditions}, *self.conditions),
            self.mask,
        )
        if self.file:
            return from_arrays(self.file, *keys, self.axes)
        assert self.definition is not None
        # Under seeded generators, so that a dataset which draws its items is the same in every run.
        with global_streams(0, "dataset"):
            source = self.definition.call(**self.args, **{key: str(path) for key, path in self.files.items()})
            return from_items(source, str(self.name), *keys)

    def _interpreted(self, read: Items, scope: object) -> Contents:
        if not read.items:
            raise Invalid("the dataset has no trials", self._field)
        items = []
        for number, item in enumerate(read.items):
            with self._naming(number):
                items.append(
                    masked(time_first(item, self.axes) if self.axes else item, self.mask, self.objective)
                )
        items, width = from_one_hot(items, self.objective, bool(self.classes))
        codes = self.classes or tuple(range(width)) or class_codes([x.targets for x in items], self.objective)
        numbers, trials = {code: place for place, code in enumerate(codes)} if codes else None, []
        for number, item in enumerate(items):
            with self._naming(number):
                trials.append(self._with_periods(as_trial(item, numbers)))
                if _widths(trials[-1]) != _widths(trials[0]):
                    raise Invalid("its inputs or targets have another form than those of trial 0")
        if codes and len(codes) < 2:
            raise Invalid(f"every target is {codes[0]!r}, so any network would be perfect", "targets")
        if unseen := [name for name in self.events if not any(name in trial.periods for trial in trials)]:
            raise Invalid(f"no trial has a time for the event '{unseen[0]}'", "events")
        is_recoded = codes is not None and codes != tuple(range(len(codes)))
        return Contents(trials, codes, read.columns, read.was_misread or is_recoded, scope)

    def _with_periods(self, trial: Trial) -> Trial:
        """The events were read as conditions."""
        times = {name: trial.conditions[name] for name in self.events}
        labels = {
            name: x for name, x in trial.conditions.items() if name in self.conditions or name not in times
        }
        return trial._replace(
            conditions=labels, periods=periods_from(times, len(trial.inputs), self.dt, self.start_time)
        )

    @contextmanager
    def _naming(self, trial: int) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            raise Invalid(f"trial {trial}: {error}", error.field or self._field) from None


def _widths(trial: Trial) -> tuple[Any, ...]:
    return trial.inputs.shape[1:], trial.targets.shape[1:], list(trial.conditions)
