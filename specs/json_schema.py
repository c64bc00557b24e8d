"""A JSON Schema of specs, for editors.

No key is required, since any of them may come from `extends`. `modelsys validate` has the last word.
"""

from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import attrs

from ..analyses.claims import Claim
from ..registry.component import Component, catalogue, spec_fields
from .merge import VALUE_FORMS
from .questions import Confirm
from .reference import nested_blocks, summary
from .runs import Resources, StageOptions, Start
from .search import SearchSettings
from .structure import STEPS, describe, is_union

Schema = dict[str, Any]
SCALARS = {int: "integer", float: "number", bool: "boolean", str: "string", Path: "string", NoneType: "null"}
BOUNDS = {
    "above": "exclusiveMinimum",
    "at_least": "minimum",
    "below": "exclusiveMaximum",
    "at_most": "maximum",
}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _block_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def _of(annotation: Any) -> Schema:
    origin, members = get_origin(annotation), get_args(annotation)
    if is_union(annotation):
        return {"anyOf": [_of(member) for member in members]}
    if origin is Literal:
        return {"enum": list(members)}
    if annotation == STEPS:
        spacing = {form: _of(list[float] | None) for form in VALUE_FORMS}
        return {
            "anyOf": [
                _of(list[int]),
                {"type": "object", "properties": spacing, "additionalProperties": False},
            ]
        }
    if origin is list or (origin is tuple and members[-1] is ...):
        return {"type": "array", "items": _of(members[0])}
    if origin is tuple:
        return {
            "type": "array",
            "items": [_of(m) for m in members],
            "minItems": len(members),
            "maxItems": len(members),
        }
    if origin is dict:
        return {"type": "object", "additionalProperties": _of(members[1])}
    if annotation in SCALARS or annotation is Any:
        return {"type": SCALARS[annotation]} if annotation in SCALARS else {}
    return _reference(annotation.kind if issubclass(annotation, Component) else _block_name(annotation))


def _object(cls: type, extra: Schema | None = None) -> Schema:
    properties = dict(extra or {})
    for field in spec_fields(cls):
        limits = {BOUNDS[name]: limit for name, limit in field.metadata.get("bounds", {}).items()}
        properties[field.name] = {**_of(field.type), **limits, "description": field.metadata.get("doc", "")}
        if field.default is not attrs.NOTHING and not isinstance(field.default, attrs.Factory):  # type: ignore[arg-type]
            properties[field.name]["default"] = describe(field.default)
    return {
        "type": "object",
        "description": summary(cls),
        "properties": properties,
        "additionalProperties": False,
    }


def _kind(named: dict[str, type[Component]], extra: Schema) -> Schema:
    branches = [
        {
            "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
            "then": _object(cls, {"type": {}, **extra}),
        }
        for name, cls in named.items()
    ]
    return {"type": "object", "properties": {"type": {"enum": list(named)}}, "allOf": branches}


def _collection(entry: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": {"anyOf": [entry, {"type": "null"}]}}


def spec_schema() -> Schema:
    kinds = catalogue()
    extras = {
        "model": {"from": _of(Start | None)},
        "analysis": {"task": {"type": "object"}, **_object(StageOptions)["properties"]},
    }
    components: list[type] = [cls for named in kinds.values() for cls in named.values()]
    definitions = {kind: _kind(named, extras.get(kind, {})) for kind, named in kinds.items()}
    definitions |= {
        _block_name(cls): _object(cls)
        for cls in nested_blocks([Resources, Start, SearchSettings, Claim, Confirm, *components])
    }
    # A training without a type is a gradient one, unless it inherits another; so offer keys and forbid none.
    untyped = {"properties": _object(kinds["training"]["gradient"])["properties"]}
    definitions["training"]["allOf"].append({"if": {"not": {"required": ["type"]}}, "then": untyped})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "modelsys spec",
        "type": "object",
        "properties": {
            **{key: _of(str) for key in ("name", "description", "extends")},
            "plugins": _of(list[str]),
            "seed": _of(int),
            "task": _reference("task"),
            "model": {"anyOf": [_reference("model"), _of(NoneType)]},
            "training": _reference("training"),
            "analyses": _collection(_reference("analysis")),
            "sweep": _collection({"type": ["array", "object"]}),
            "search": _of(SearchSettings | None),
            "scales": _collection({"type": "object"}),
            "resources": _of(Resources),
            "claims": _collection(_of(Claim)),
            "confirm": _of(Confirm | None),
            "figures": _collection(_reference("figure")),
        },
        "patternProperties": {r"\.": {}},
        "additionalProperties": False,
        "definitions": definitions,
    }
