"""Curves as TensorBoard's events: a folder for each training, with its labels as hyperparameters."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import xarray as xr

from ..registry.training.base import Report
from ..specs.inputs import digest
from ..storage.labels import text
from ..storage.store import folder_name
from ..storage.view import View

LONGEST_NAME = 200


def _folder(root: Path, experiment: str, labels: Mapping[str, Any]) -> Path:
    axes = ",".join(f"{name}={text(label)}" for name, label in labels.items() if "." not in name)
    name = quote(axes, safe="=,") or "run"
    name = name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}-{digest(name)}"
    return root.joinpath(*map(folder_name, experiment.split("/")), name)


@contextmanager
def event_writer(root: Path, experiment: str, labels: Mapping[str, Any], mark: str) -> Iterator[Report]:
    """Replaces the training's earlier events, since a resumed training reports from the first step on."""
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.proto.summary_pb2 import Summary
    from tensorboardX.summary import hparams

    folder = _folder(root, experiment, labels)
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder.glob("modelsys.out.tfevents.*"):
        earlier.unlink(missing_ok=True)
    writer = EventsWriter(str(folder / "modelsys"), f".{mark}")

    def write(step: int, summary: Any) -> None:
        writer.write_event(Event(wall_time=time.time(), step=step, summary=summary))
        writer.flush()

    def report(step: int, points: Mapping[str, float]) -> None:
        write(
            step, Summary(value=[Summary.Value(tag=tag, simple_value=each) for tag, each in points.items()])
        )

    plain = {name: each if isinstance(each, int | float) else text(each) for name, each in labels.items()}
    try:
        # With no description of the experiment, TensorBoard gathers the columns from all the runs.
        write(0, hparams(plain, {})[1])
        yield report
    finally:
        writer.close()


def write_stored(root: Path, view: View) -> None:
    """The events of an experiment's stored trainings, unless they were written as it trained."""
    submission = view.submission
    keys = submission.stages["training"].keys
    for run in {text(submission.coordinates(run, "training")): run for run in range(len(keys))}.values():
        key, labels = str(keys[run]), submission.coordinates(run, "training")
        if (result := view.result_behind(key)) is None:
            continue
        mark = f"{result.launch}{key}"
        if not any(_folder(root, submission.stored_name, labels).glob(f"*.{mark}")):
            with event_writer(root, submission.stored_name, labels, mark) as report:
                _replay(view.curves(key), report)


def _replay(results: xr.Dataset | None, report: Report) -> None:
    for name, curve in results.data_vars.items() if results else ():
        if curve.dims in (("step",), ("evaluation_step",)) and curve.dtype.kind in "fiub":
            for step, value in zip(curve[curve.dims[0]].values.tolist(), curve.values.tolist(), strict=True):
                report(step, {str(name): float(value)})
