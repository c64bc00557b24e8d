"""The one way that `extends`, scales, `--set`, cases and axes combine.

Mappings merge deeply, a block whose `type` changes starts afresh, and anything else is replaced. A `null`
stays in the data; whoever reads a collection of axes, cases, analyses, claims or figures skips it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .problems import Block, Place

VALUE_FORMS = ("values", "range", "linspace", "logspace")


class Assignment(NamedTuple):
    path: tuple[str, ...]
    value: Any
    place: Place


def merge(base: Any, override: Any, is_sweep: bool = False) -> Any:
    if not (isinstance(base, Block) and isinstance(override, Block)):
        return override
    if not is_sweep and "type" in base and override.get("type", base["type"]) != base["type"]:
        return override
    merged = Block(base, base.places | override.places)
    for key, value in override.items():
        old = base.get(key)
        merged[key] = _merge_axis(old, value) if is_sweep else merge(old, value, key == "sweep")
    return merged


def _merge_axis(base: Any, override: Any) -> Any:
    """New values replace the old ones, whichever form either is in, and the axis keeps its `path`."""
    if isinstance(base, Block) and "path" in base and isinstance(override, list):
        override = Block({"values": override})
    if isinstance(base, Block) and isinstance(override, Block) and override.keys() & VALUE_FORMS:
        base = base.without(*VALUE_FORMS)
    return merge(base, override)


def assign(base: Any, assignment: Assignment) -> Any:
    """Merge a value in at a path, which may number the items of a list."""
    path, value, place = assignment
    if not path:
        return merge(base, value)
    head, below = path[0], Assignment(path[1:], value, place)
    if isinstance(base, list) and head.isdecimal() and int(head) < len(base):
        return [assign(item, below) if index == int(head) else item for index, item in enumerate(base)]
    base = base if isinstance(base, Block) else Block()
    if head == "sweep" or not below.path:
        for key in reversed(path):
            value = Block({key: value}, {key: place})
        return merge(base, value)
    return Block(base | {head: assign(base.get(head), below)}, {head: place} | base.places)


def outermost_first(path: tuple[str, ...]) -> tuple[int, bool]:
    """The order in which no assignment undoes another: a block, then its type, then what is inside."""
    return len(path), path[-1] != "type"


def apply(base: Block, overrides: Block) -> Block:
    """Merge a block whose own keys may be dotted paths."""
    undotted = overrides.without(*(key for key in overrides if "." in key))
    dotted = [(key, value, overrides.places[key]) for key, value in overrides.items() if "." in key]
    return apply_dotted(merge(base, undotted), dotted)


def apply_dotted(base: Block, settings: Sequence[tuple[str, Any, Place]]) -> Block:
    for key, value, place in sorted(
        settings, key=lambda setting: outermost_first(tuple(setting[0].split(".")))
    ):
        base = assign(base, Assignment(split_path(base, key), value, place))
    return base


def split_path(data: Any, dotted: str) -> tuple[str, ...]:
    """Split at the dots, but keep whole the keys that have dots themselves: axes, and those of a case."""
    parts = dotted.split(".")
    path: list[str] = []
    while parts:
        known = data if isinstance(data, Block) else Block()
        length = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in known), 0)
        if not length:
            length = len(parts) if path[-1:] in (["sweep"], ["zip"]) or path == ["search", "over"] else 1
        path.append(".".join(parts[:length]))
        parts, data = parts[length:], known.get(path[-1])
    return tuple(path)


def value_at(data: Any, path: Sequence[str], default: Any = None) -> Any:
    for key in path:
        if isinstance(data, list) and key.isdecimal() and int(key) < len(data):
            data = data[int(key)]
        elif isinstance(data, dict) and key in data:
            data = data[key]
        else:
            return default
    return data


def flatten(value: Any, path: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {path: value}
    return {
        leaf: each for key, item in value.items() for leaf, each in flatten(item, f"{path}.{key}").items()
    }


def present(collection: Any) -> Block:
    """A collection without the entries that `null` removed."""
    block = collection if isinstance(collection, Block) else Block()
    return block.without(*(key for key, value in block.items() if value is None))
