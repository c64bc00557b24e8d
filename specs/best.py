"""The plain spec of a stored search's or sweep's best condition."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from ..errors import ModelsysError
from ..storage.ranking import conditions_by_mean
from ..storage.store import Store
from ..storage.submission import Submission
from ..storage.view import View, split_result
from . import document
from .axes import WrittenAxis
from .merge import present
from .problems import Block, Place
from .source import related
from .sweep import Sweep

Keys = tuple[str, ...]  # Those that lead to a value, without any place in a list.


@attrs.frozen
class Winner:
    run: int  # One of its runs.
    labels: dict[str, Any]
    metric: str
    value: float
    rivals: int  # Conditions that finished with a finite value, itself included.
    conditions: int


def find_winner(view: View, minimize: str | None, maximize: str | None) -> Winner:
    """Runs that differ only in their seed are averaged, as are all the runs of a trial."""
    submission, log = view.submission, view.submission.search
    if minimize and maximize:
        raise ModelsysError("give --minimize or --maximize, not both")
    if not (metric := minimize or maximize or (log and log.metric)):
        raise ModelsysError(
            f"'{submission.stored_name}' is no search, so say what is best, as in --minimize training.loss"
        )
    is_maximized = bool(maximize) or (not minimize and bool(log and log.is_maximized))
    axes = (
        [log.dimension]
        if log
        else [axis.name for axis in submission.axes if not _is_seeds(axis.name, submission)]
    )
    means = conditions_by_mean(view, metric, axes)
    if not means:
        raise ModelsysError(f"no condition of '{submission.stored_name}' has finished with a finite {metric}")
    run, value = (max if is_maximized else min)(means.values(), key=lambda each: each[1])
    named = {name for axis in submission.axes if axis.name in axes for name in axis.columns()}
    labels = {
        n: each for n, each in submission.coordinates(run, split_result(metric)[0]).items() if n in named
    }
    numbers = [number for number, axis in enumerate(submission.axes) if axis.name in axes]
    conditions = len({tuple(position[number] for number in numbers) for position in submission.positions})
    return Winner(run, labels, metric, value, len(means), log.samples if log else conditions)


def _is_seeds(name: str, submission: Submission) -> bool:
    written = (submission.spec.get("sweep") or {}).get(name)
    return name == "seed" or (isinstance(written, dict) and written.get("path") == "seed")


def plain_spec(submission: Submission, run: int, store: Store, folder: Path) -> dict[str, Any]:
    """One run's condition, with the axes that it was averaged over. Its paths are relative to `folder`."""
    home = store.in_project(submission.spec_file).parent if submission.spec_file else Path.cwd()
    data = document.as_block(submission.spec, Place(submission.stored_name, None, home))
    if submission.search:
        trial = submission.search.trials[submission.labels(run)[submission.search.dimension]]
        columns = {
            path: [document.as_block(each, data.places["search"])] for path, each in trial.point.items()
        }
        axis = WrittenAxis(name="winner", labels=[0], where=(), place=data.places["search"], columns=columns)
        ((_, chosen),) = Sweep(data.without("sweep"), axis).runs(data)
        kept = present(data.get("sweep"))
    else:
        chosen = next(each for at, each in Sweep(data).runs(data) if at == submission.positions[run])
        kept = present(data.get("sweep"))
        kept = kept.without(*(name for name in kept if not _is_seeds(name, submission)))
    names = set(Sweep(Block({"sweep": kept}, data.places)).by_name)
    # What compares the conditions has no meaning for one of them.
    lost = [name for name, column in submission.stages.items() if not names.issuperset(column.over)]
    body = dict(
        chosen.without("name", "search", "sweep", "claims", "figures", *(["seed"] if "seed" in names else []))
    )
    body |= {"analyses": present(chosen.get("analyses")).without(*lost), "sweep": kept}
    dropped = {name: label for name, label in submission.labels(run).items() if name not in names}
    body |= _with_start_selected(body.get("model"), dropped, submission.scale)
    plugins = [each["path"] for each in submission.provenance.get("plugins", ()) if not each["module"]]
    resolved = [submission.constants, submission.varying, {"plugins": plugins}]
    files = [(keys, each) for keys, each in _leaves(resolved) if _is_absolute(each)]
    return _Links(files, home, folder).moved({key: each for key, each in body.items() if each != {}})


def _with_start_selected(model: Any, dropped: dict[str, Any], scale: str) -> dict[str, Any]:
    """`model.from` followed the axes that are now gone, so it has to name its labels on them."""
    if not isinstance(model, Block) or not isinstance(start := model.get("from"), Block):
        return {}
    axes = Sweep(related(start["spec"], start.places["spec"], scale).data).axes
    followed = {axis.name: dropped[axis.name] for axis in axes if dropped.get(axis.name, ...) in axis.labels}
    select = followed | dict(present(start.get("select")))
    return {"model": model | {"from": start | {"select": select}}} if select else {}


def _leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, (*keys, *name.split(".")))
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, keys)
    else:
        yield keys, value


def _is_absolute(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("/")


@attrs.frozen
class _Links:
    """Rewrites a spec's relative paths for another folder, and leaves any other text as it is."""

    files: list[tuple[Keys, str]]  # The parameters that were paths, with what they led to.
    home: Path
    folder: Path

    def moved(self, value: Any, keys: Keys = ()) -> Any:
        if isinstance(value, dict):
            return {name: self.moved(each, self._keys(value, name, keys)) for name, each in value.items()}
        if isinstance(value, list):
            return [self.moved(each, keys) for each in value]
        if not isinstance(value, str) or _is_absolute(value):
            return value
        beside, tail = (
            os.path.normpath(self.home / value),
            "/".join(p for p in Path(value).parts if p != ".."),
        )
        if keys[-2:] == ("from", "spec"):
            found = [beside] if Path(beside).is_file() or Path(f"{beside}.yaml").is_file() else []
        else:
            # A sweep has its own keys above the parameter's. A spec that is extended may lie elsewhere.
            own = [
                file for at, file in self.files if at == (keys[-len(at) :] if keys[0] == "sweep" else keys)
            ]
            found = [beside] if beside in own else [file for file in own if file.endswith(f"/{tail}")]
        return os.path.relpath(found[0], self.folder) if found else value

    @staticmethod
    def _keys(block: dict[str, Any], name: str, above: Keys) -> Keys:
        is_named_axis = above[:1] == ("sweep",) and name == "values" and "path" in block
        return (*above, *(block["path"] if is_named_axis else name).split("."))
