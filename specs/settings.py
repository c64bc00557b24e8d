"""Making sure that no `--set` is silently undone by the sweep."""

from typing import Any

from .merge import flatten, split_path, value_at
from .problems import Block, Problem, Problems
from .source import Source
from .sweep import Sweep

_ABSENT = object()


class SettingsWatch:
    """Refuses a setting that an axis overwrites, or that shows in none of the runs that it is shown."""

    def __init__(self, source: Source, sweep: Sweep, problems: Problems) -> None:
        self.problems = problems
        self.unseen: list[tuple[tuple[str, ...], Any]] = []
        swept = {path: axis for axes in sweep.by_name.values() for axis in axes for path in axis.columns}
        for dotted, value, place in source.settings:
            path = split_path(source.data, dotted)
            if axis := next(
                (swept[leaf] for leaf in [dotted, *flatten(value, dotted)] if leaf in swept), None
            ):
                remedy = f"--set {'.'.join(map(str, axis.where))}=[...]"
                message = f"this path is swept. Change its axis with {remedy}, or remove it with =null."
                if axis.where == ("search",):
                    message = "this path is searched. Take it out of search.over, or use `modelsys best`."
                problems.found[Problem(place, path, message)] = None
            elif _holds(value_at(source.data, path, _ABSENT), value):  # Not if a later setting replaced it.
                self.unseen.append((path, value))

    def see(self, run: Block) -> None:
        self.unseen = [
            (path, value) for path, value in self.unseen if not _holds(value_at(run, path, _ABSENT), value)
        ]

    def finish(self) -> None:
        for path, _ in self.unseen:
            message = (
                "every case of the sweep replaces this, so --set would change nothing. Set it in a case."
            )
            self.problems.found[Problem("--set", path, message)] = None


def _holds(found: Any, wanted: Any) -> bool:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_holds(found.get(key, _ABSENT), value) for key, value in wanted.items())
    return bool(found == wanted)
