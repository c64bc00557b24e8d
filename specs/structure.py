"""Plain data to attrs objects and back. Strict: nothing is coerced, and every fault is reported."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, override

from ..errors import ModelsysError, in_a_line, suggest
from ..registry.component import Component, Invalid, catalogue, lookup, spec_fields
from .document import as_block
from .merge import VALUE_FORMS, merge
from .problems import Block, KeyPath, Place, Problems
from .values import SPACINGS, Fault, spaced

T = TypeVar("T")
_STORED = Place("a stored component", None, Path())
STEPS = tuple[int, ...]  # Such a list may be written by its spacing.
MOST_SPACED = 100_000
_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text", Path: "a path"}


class _Faults(Exception):
    """Failures inside a list or a mapping, by index or key."""

    def __init__(self, failures: dict[Any, Exception]) -> None:
        self.failures = failures


def is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType)


def in_words(annotation: Any) -> str:
    """What a field takes, as messages and the reference say it."""
    origin, members = get_origin(annotation), get_args(annotation)
    if is_union(annotation):
        return " or ".join(dict.fromkeys(map(in_words, members)))
    if origin is Literal:
        return " or ".join(map(str, members))
    if origin in (tuple, list):
        return "a list" if origin is list or members[-1] is ... else f"a list of {len(members)}"
    if isinstance(annotation, type) and issubclass(annotation, Component):
        return f"{'an' if annotation.kind[0] in 'aeiou' else 'a'} {annotation.kind}"
    return {NoneType: "null", Any: "any value", **_NAMES}.get(annotation, "a mapping")


def _mismatch(value: Any, annotation: Any) -> Invalid:
    shown = json.dumps(value, default=str, ensure_ascii=False)
    shown = shown if len(shown) < 60 else f"{shown[:57]}..."
    hint = ""
    if isinstance(value, str) and annotation in (int, float, bool):
        hint = ". Write it without quotes, commas or units"
    elif isinstance(value, int | float) and annotation is str:
        hint = ". Put it in quotes"
    return Invalid(
        f"expected {in_words(annotation)}, not {'the text ' * isinstance(value, str)}{shown}{hint}"
    )


def _scalar(value: Any, annotation: type) -> Any:
    if annotation in (int, float) and type(value) in (int, float):
        if math.isfinite(value) and (annotation is float or value == int(value)):  # 1e4 is a whole number.
            return annotation(value + 0)  # Adding 0 turns -0.0 into 0.0.
    elif type(value) is annotation:
        return value
    raise _mismatch(value, annotation)


def _path(value: Any, _: type) -> Path:
    if not isinstance(value, str | Path):
        raise _mismatch(value, Path)
    if not Path(value).exists():
        raise Invalid(f"there is no file {value}. Paths are relative to the spec that names them.")
    if not (Path(value).is_file() or Path(value).is_dir()):
        raise Invalid(f"{value} is a device or a pipe, and an input must be a file or a folder")
    return Path(value)


def _literal(value: Any, annotation: Any) -> Any:
    options = get_args(annotation)
    if not any(value == option and type(value) is type(option) for option in options):
        raise Invalid(f"{value!r} is not an option. {suggest(value, options)}")
    return value


def _union(value: Any, annotation: Any) -> Any:
    members = [member for member in get_args(annotation) if member is not NoneType]
    if value is None and len(members) < len(get_args(annotation)):
        return None
    if STEPS in members and _is_spacing(value):
        return converter.structure(value, STEPS)
    # The only member of the value's shape can say more than "expected this or that".
    alike = [member for member in members if (get_origin(member) in (tuple, list)) == isinstance(value, list)]
    if len(members) == 1 or (len(alike) == 1 and isinstance(value, list | dict)):
        return converter.structure(value, (alike or members)[0])
    for member in members:
        try:
            return converter.structure(value, member)
        except Exception:  # Any failure means that it is another member's turn.
            continue
    raise _mismatch(value, annotation)


def _each(items: dict[Any, tuple[Any, Any]]) -> dict[Any, Any]:
    done, failures = {}, {}
    for key, (value, annotation) in items.items():
        try:
            done[key] = converter.structure(value, annotation)
        except Exception as error:
            failures[key] = error
    if failures:
        raise _Faults(failures)
    return done


def _is_spacing(value: Any) -> bool:
    return isinstance(value, dict) and bool(value.keys() & SPACINGS)


def _whole_numbers(written: dict[str, Any]) -> list[int]:
    """Rounded, with each number once. Several forms give all their numbers, in order."""

    def within_limit(count: int) -> int:
        if count > MOST_SPACED:
            raise Invalid(f"this would be {count:,} numbers, and the limit is {MOST_SPACED:,}")
        return count

    numbers: set[int] = set()
    for form, given in written.items():
        if form not in VALUE_FORMS:
            raise Invalid(unknown_key(form, VALUE_FORMS), form)
        if given is None:
            continue
        if not (isinstance(given, list) and given):
            raise Invalid(f"{form} takes a list that is not empty", form)
        try:
            numbers |= (
                {_scalar(each, int) for each in given}
                if form == "values"
                else set(map(round, spaced(form, given, within_limit)))
            )
        except Fault as fault:
            raise Invalid(str(fault), form) from None
    return sorted(numbers)


def _sequence(value: Any, annotation: Any) -> Any:
    if annotation == STEPS and _is_spacing(value):
        value = _whole_numbers(value)
    members = get_args(annotation)
    is_open = get_origin(annotation) is list or members[-1] is ...
    if not isinstance(value, list) or not (is_open or len(value) == len(members)):
        raise _mismatch(value, annotation)
    items = {index: (item, members[0 if is_open else index]) for index, item in enumerate(value)}
    return get_origin(annotation)(_each(items).values())


def _mapping(value: Any, annotation: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _mismatch(value, annotation)
    return _each({key: (each, get_args(annotation)[1]) for key, each in value.items()})


def _field(field: attrs.Attribute, value: Any, _: Any) -> Any:
    """Check bounds here too, since `__init__` would stop at the first field that breaks them."""
    structured = converter.structure(value, field.type)  # type: ignore[arg-type]
    if field.validator is not None:
        try:
            field.validator(None, field, structured)
        except Invalid as error:
            raise Invalid(str(error)) from None
    return structured


@cache
def _class_hook(cls: type) -> Callable[[Any, Any], Any]:
    written = spec_fields(cls)
    overrides: dict[str, Any] = {
        field.name: override(struct_hook=partial(_field, field)) if field in written else override(omit=True)
        for field in attrs.fields(cls)
    }
    return make_dict_structure_fn(cls, converter, _cattrs_forbid_extra_keys=True, **overrides)


def _mentions(annotation: Any, wanted: type) -> bool:
    return annotation is wanted or any(_mentions(member, wanted) for member in get_args(annotation))


def _anchored(value: Any, folder: Path, may_be_text: bool) -> Any:
    if isinstance(value, list):
        return [_anchored(each, folder, may_be_text) for each in value]
    if isinstance(value, Block):
        return {key: _anchored(each, value.places[key].folder, may_be_text) for key, each in value.items()}
    if not isinstance(value, str):
        return value
    path = (folder / Path(value).expanduser()).resolve()
    return value if may_be_text and not path.exists() else path


def _is_stored(block: Block) -> bool:
    return _STORED in block.places.values()


def _starting_point(field: attrs.Attribute, written: Block) -> Component | None:
    """What a block changes: the field's default if it names no type, or else the field's preset of that type."""
    if "type" not in written:
        return field.default if isinstance(field.default, Component) else None
    return next(
        (each for each in field.metadata.get("presets", ()) if each.type_name == written["type"]), None
    )


def _instance(value: Any, cls: Any) -> Any:
    if not isinstance(value, Block):
        example = (
            f"; write {{type: {value}}}" if issubclass(cls, Component) and isinstance(value, str) else ""
        )
        raise Invalid(f"{_mismatch(value, dict)}{example}")
    if issubclass(cls, Component):
        if not isinstance(value.get("type"), str):
            raise Invalid(f"say which {cls.kind} this is with `type`. {suggest('', catalogue()[cls.kind])}")
        chosen = lookup(cls.kind, value["type"])
        if not issubclass(chosen, cls):
            fitting = [name for name, each in catalogue()[cls.kind].items() if issubclass(each, cls)]
            raise Invalid(f"this {cls.kind} does not fit here. {suggest('', fitting)}", "type")
        cls, value = chosen, value.without("type")
    prepared = dict(value)
    for field in spec_fields(cls):
        written, place = value.get(field.name), value.places.get(field.name)
        absent_at = field.metadata.get("absent_at", attrs.NOTHING)
        if field.name not in value and absent_at is not attrs.NOTHING and _is_stored(value):
            prepared[field.name] = as_block(describe(absent_at), _STORED)  # It was made before the field was.
        elif place and isinstance(written, Block) and (start := _starting_point(field, written)):
            prepared[field.name] = merge(as_block(describe(start), place), written)
        elif place and _mentions(field.type, Path):
            prepared[field.name] = _anchored(written, place.folder, _mentions(field.type, str))
    return _class_hook(cls)(prepared, cls)


def _is_class(annotation: Any) -> bool:
    return isinstance(annotation, type) and (attrs.has(annotation) or issubclass(annotation, Component))


converter = cattrs.Converter()
converter.register_structure_hook_func(is_union, _union)
converter.register_structure_hook_func(lambda annotation: get_origin(annotation) is Literal, _literal)
converter.register_structure_hook_func(lambda annotation: get_origin(annotation) in (tuple, list), _sequence)
converter.register_structure_hook_func(lambda annotation: get_origin(annotation) is dict, _mapping)
converter.register_structure_hook_func(_is_class, _instance)
converter.register_structure_hook(Path, _path)
for _type in (int, float, bool, str):
    converter.register_structure_hook(_type, _scalar)


def _flatten(error: BaseException, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(error, _Faults):
        for key, failure in error.failures.items():
            yield from _flatten(failure, (*path, key))
    elif isinstance(error, cattrs.ClassValidationError):
        in_fields, overall = error.group_exceptions()
        for failure, note in in_fields:
            if isinstance(failure, KeyError):
                yield path, f"'{note.name}' is required; it takes {in_words(note.type)}"
            else:
                yield from _flatten(failure, (*path, note.name))
        for failure in overall:
            yield from _flatten(failure, path)
    elif isinstance(error, cattrs.ForbiddenExtraKeysError):
        names = [field.name for field in spec_fields(error.cl)]
        for key in sorted(error.extra_fields):
            yield (*path, key), unknown_key(key, names)
    else:
        yield locate_error(error, path)


def unknown_key(key: str, names: Any) -> str:
    return f"unknown key. {'Put a space after the colon.' if ':' in key else suggest(key, names)}"


def locate_error(error: BaseException, path: KeyPath) -> tuple[KeyPath, str]:
    """The path and message of an error that a component raised."""
    field = error.field.split(".") if isinstance(error, Invalid) and error.field else ()
    is_deliberate = isinstance(error, ModelsysError | ValueError)
    return (*path, *field), str(error) if is_deliberate else in_a_line(error)


def structure(value: Any, cls: type[T], data: Block, path: KeyPath, problems: Problems) -> T | None:
    """`value`, which stands at `path` in `data`, as a `cls`; or None, with the reasons in `problems`."""
    try:
        return converter.structure(value, cls)
    except Exception as error:
        for where, message in _flatten(error, path):
            problems.add(data, where, message)
        return None


def rebuild(description: Any, cls: type[T]) -> T:
    """The reverse of `describe`."""
    problems = Problems(_STORED.source)
    built = structure(as_block(description, _STORED), cls, Block(), (), problems)
    problems.raise_any()
    return built  # type: ignore[return-value]


def describe(value: Any) -> Any:
    """A component as plain data with every default written out."""
    if attrs.has(type(value)):
        fields = {field.name: describe(getattr(value, field.name)) for field in spec_fields(type(value))}
        return {"type": value.type_name, **fields} if isinstance(value, Component) else fields
    if isinstance(value, dict):
        return {key: describe(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [describe(each) for each in value]
    return str(value) if isinstance(value, Path) else value
