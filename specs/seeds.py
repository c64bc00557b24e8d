"""A spec with other seeds in place of its own."""

from collections.abc import Sequence
from typing import Any

import attrs

from .merge import present
from .problems import Block, Problem, SpecError
from .source import Source
from .sweep import Sweep


def reseeded(source: Source, seeds: Sequence[int], keep_own: bool = False) -> Source:
    """Every case gets all the seeds. With `keep_own`, they join those that the spec has."""
    data, sweep = source.data, Sweep(source.data)
    own = next((axis.labels for axis in sweep.axes if axis.name == "seed"), [data.get("seed", 0)])
    if strays := [name for name in sweep.by_name if name != "seed" and "seed" in _direct_paths(sweep, name)]:
        message = f"the axis '{strays[0]}' sets the seed, so fresh seeds cannot be drawn. Sweep it as `seed: [...]`."
        raise SpecError([Problem(source.place, ("sweep",), message)])
    axes = _without_seeds(present(data.get("sweep")))
    chosen = list(dict.fromkeys([*(own if keep_own else ()), *seeds]))
    written = Block({"seed": chosen, **axes}, axes.places | {"seed": source.place})
    data = Block(data | {"sweep": written}, {"sweep": source.place} | data.places)
    return attrs.evolve(source, data=data, drawn=tuple(seeds))


def _direct_paths(sweep: Sweep, name: str) -> set[str]:
    axes = sweep.by_name[name]
    return {
        path
        for axis in axes
        for paths in (axis.columns, *(x.overrides for x in axis.cases))
        for path in paths
    }


def _without_seeds(value: Any, key: str = "sweep") -> Any:
    if not isinstance(value, Block):
        return value
    kept = value.without("seed" if key == "sweep" else "sweep.seed")
    return Block({name: _without_seeds(each, name) for name, each in kept.items()}, kept.places)
