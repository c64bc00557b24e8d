"""One submission of an experiment: its sweep, and the key of every stage of every run."""

from functools import cached_property
from typing import Any

import attrs

from .format1 import upgraded_submission
from .labels import text
from .records import RECORDS
from .trials import SearchLog

Position = tuple[int | None, ...]  # A run's index on each axis; None where its case lacks the axis.
STEP = "step"  # The name under which a group pools checkpoints, as if they were an axis.
SHORTER_FORMS = "legs"  # That field's name in the store.
RESERVED = ("experiment", "scale", "run", "state")  # Coordinates that the store adds.


@attrs.frozen(kw_only=True)
class Axis:
    name: str
    labels: list[Any]
    members: dict[str, list[Any]] = attrs.Factory(dict)  # For zip and random: each path's values.

    def columns(self) -> dict[str, list[Any]]:
        return {self.name: self.labels, **self.members}


@attrs.frozen(kw_only=True)
class StageColumn:
    """One stage across the sweep."""

    axes: list[str]  # Those that affect it.
    variables: dict[str, dict[str, Any]]  # Name -> long_name, dims, units
    keys: list[str | None]  # By run; None where the run lacks the stage.
    over: list[str] = attrs.Factory(list)  # The axes that it pools, or that a stage which it reads pools.
    run_dims: list[str] = attrs.Factory(list)  # Its dimensions that have an entry for each run pooled.
    steps: list[int] = attrs.Factory(list)  # The checkpoints that it pools.


@attrs.frozen(kw_only=True, slots=False)
class Submission:
    name: str
    scale: str
    spec: dict[str, Any]  # As written, after `extends`, the scale and `--set`.
    axes: list[Axis]
    positions: list[Position]
    stages: dict[str, StageColumn]
    reads: dict[str, list[str]]  # Key -> the keys that it reads.
    constants: dict[str, Any]  # Resolved parameters that every run shares, by dotted path.
    varying: dict[str, list[Any]]  # The other parameters, by run.
    siblings: dict[str, str] = attrs.Factory(dict)  # Stored names of what claims and figures pool.
    provenance: dict[str, Any] = attrs.Factory(dict)
    search: SearchLog | None = None
    shorter_forms: dict[str, list[str]] = attrs.Factory(
        dict
    )  # Training's key -> its shorter forms that a search judged.
    # For each training that a search stopped: its last step, and the key of the result that has its curves.
    stopped: dict[str, tuple[int, str]] = attrs.Factory(dict)

    @property
    def stored_name(self) -> str:
        return stored_name(self.name, self.scale)

    @property
    def spec_file(self) -> str | None:
        """Relative to the store. None for a spec that was no file, or if that was not recorded."""
        return self.provenance.get("spec_file")

    @property
    def attempt(self) -> str | None:
        """The id of the attempt at confirmation whose seeds it has."""
        return self.provenance.get("attempt")

    @property
    def snapshots(self) -> set[str]:
        """The copies of its plug-ins in the store."""
        return {each["snapshot"] for each in self.provenance.get("plugins", ()) if each["snapshot"]}

    @cached_property
    def whole_of(self) -> dict[str, str]:
        """For each of the `shorter_forms`, the training that it is a shorter form of."""
        return {
            shorter: key for key, shorter_forms in self.shorter_forms.items() for shorter in shorter_forms
        }

    def labels(self, run: int) -> dict[str, Any]:
        return labels_at(self.axes, self.positions[run])

    def title(self, run: int) -> str:
        return run_title(self.stored_name, self.labels(run))

    def coordinates(self, run: int, stage: str) -> dict[str, Any]:
        """A run's labels on the axes that affect a stage, with the paths that any of them sets."""
        return {
            name: labels[index]
            for axis, index in zip(self.axes, self.positions[run], strict=True)
            if index is not None and axis.name in self.stages[stage].axes
            for name, labels in axis.columns().items()
        }

    def keys(self, run: int) -> dict[str, str]:
        return {name: key for name, stage in self.stages.items() if (key := stage.keys[run])}

    def parameters(self, run: int) -> dict[str, Any]:
        return self.constants | {path: values[run] for path, values in self.varying.items()}

    def to_json(self) -> dict[str, Any]:
        written = attrs.asdict(self, recurse=False) | {
            "axes": [attrs.asdict(axis, recurse=False) for axis in self.axes],
            "stages": {name: attrs.asdict(stage, recurse=False) for name, stage in self.stages.items()},
            "search": self.search and attrs.asdict(self.search),
        }
        return _renamed(written, "shorter_forms", SHORTER_FORMS)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Submission":
        return RECORDS.structure(_renamed(upgraded_submission(data), SHORTER_FORMS, "shorter_forms"), cls)


def _renamed(data: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in data.items()}


def run_title(experiment: str, labels: dict[str, Any]) -> str:
    return " ".join([experiment, *(f"{name}={text(label)}" for name, label in labels.items())])


def never_run(training: str) -> str:
    """Stands for the key of each analysis that a stopped training does not get."""
    return f"{training}+stopped"


def stored_name(name: str, scale: str) -> str:
    return name if scale == "laptop" else f"{name}@{scale}"


def labels_at(axes: list[Axis], position: Position) -> dict[str, Any]:
    return {
        axis.name: axis.labels[index] for axis, index in zip(axes, position, strict=True) if index is not None
    }
