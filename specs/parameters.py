"""A sweep's resolved parameters, flat, as the store's table of runs shows them."""

from functools import cache
from typing import Any

from .keys import Part
from .runs import RunSpec


def flatten(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {
        leaf: each for key, item in value.items() for leaf, each in flatten(item, f"{path}.{key}").items()
    }


def parts_of(run: RunSpec) -> dict[str, Part[Any]]:
    parts: dict[str, Any] = {"task": run.task, "model": run.model, "training": run.training}
    for name, spec in run.analyses.items():
        parts[f"analyses.{name}"] = spec.part
        parts[f"analyses.{name}.task"] = None if spec.task is run.task else spec.task
    return {path: part for path, part in parts.items() if part}


def parameter_table(runs: list[RunSpec]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Resolved parameters by dotted path: those that all runs share, and the rest by run."""
    flat = cache(lambda path, part: flatten(part.description, path))
    by_block: dict[str, list[Part[Any] | None]] = {}
    for number, run in enumerate(runs):
        for path, part in parts_of(run).items():
            by_block.setdefault(path, []).extend([*[None] * (number - len(by_block.get(path, ()))), part])
    columns: dict[str, list[Any]] = {"seed": [run.seed for run in runs]}
    for path, parts in by_block.items():
        distinct = dict.fromkeys(parts + [None] * (len(runs) - len(parts)))
        shown = list(distinct) if len(distinct) == 1 else parts + [None] * (len(runs) - len(parts))
        for leaf in {leaf: None for part in distinct if part for leaf in flat(path, part)}:
            columns[leaf] = [part and flat(path, part).get(leaf) for part in shown]
    constants = {
        leaf: values[0] for leaf, values in columns.items() if values.count(values[0]) == len(values)
    }
    return constants, {leaf: values for leaf, values in columns.items() if leaf not in constants}
