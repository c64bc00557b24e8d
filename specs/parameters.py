"""A sweep's resolved parameters, flat, as the store's table of runs shows them."""

from functools import cache
from typing import Any

from .keys import Part
from .merge import flatten
from .runs import RunSpec


def parts_of(run: RunSpec) -> dict[str, Part[Any]]:
    parts: dict[str, Any] = {"task": run.task, "model": run.model, "training": run.training}
    for name, spec in run.analyses.items():
        parts[f"analyses.{name}"] = spec.part
        parts[f"analyses.{name}.task"] = None if spec.task is run.task else spec.task
        parts |= {f"analyses.{name}.under.{number}": part for number, part in enumerate(spec.under)}
    return {path: part for path, part in parts.items() if part}


def parameter_table(runs: list[RunSpec]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Resolved parameters by dotted path: those that all runs share, and the rest by run."""
    flat = cache(lambda path, part: flatten(part.description, path))
    by_run = [parts_of(run) for run in runs]
    columns: dict[str, list[Any]] = {"seed": [run.seed for run in runs]}
    for path in dict.fromkeys(path for parts in by_run for path in parts):
        parts = [own.get(path) for own in by_run]
        distinct = dict.fromkeys(parts)
        shown = parts if len(distinct) > 1 else parts[:1]  # One value is enough to make a constant.
        for leaf in {leaf: None for part in distinct if part for leaf in flat(path, part)}:
            columns[leaf] = [part and flat(path, part).get(leaf) for part in shown]
    constants = {
        leaf: values[0] for leaf, values in columns.items() if values.count(values[0]) == len(values)
    }
    return constants, {leaf: values for leaf, values in columns.items() if leaf not in constants}
