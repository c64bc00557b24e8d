"""Finding a spec, and composing its text: what it extends, its scale, and `--set`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from ..errors import suggest
from ..storage.store import folder_name
from ..storage.submission import stored_name
from . import document
from .inputs import digest
from .merge import apply, apply_dotted, present
from .problems import Block, Place, Problem, Problems, SpecError

STUDIES = Path(__file__).resolve().parent / "studies"
RUN_KEYS = ("seed", "task", "model", "training", "analyses", "resources")  # What a sweep may vary.
KEYS = (
    "name",
    "description",
    "extends",
    "plugins",
    *RUN_KEYS,
    "sweep",
    "search",
    "scales",
    "claims",
    "confirm",
    "figures",
)
MAX_NAME = 200

Reference = str | os.PathLike[str] | Mapping[str, Any]
Settings = Sequence[str] | Mapping[str, Any]


@attrs.frozen
class Source:
    """A spec as one block of data, with nothing left to merge but its sweep."""

    name: str
    scale: str
    data: Block
    place: Place
    settings: list[tuple[str, Any, Place]]
    digest: str  # Of the data before `--set`, by which a file is known again.
    file: Path | None = None
    drawn: tuple[
        int, ...
    ] = ()  # Seeds that a confirmation has put in, which the specs that it starts from gain.

    @property
    def stored_name(self) -> str:
        return stored_name(self.name, self.scale)


def shipped() -> dict[str, Path]:
    """The shipped experiments. Files that begin with `_` are only there to be extended."""
    return {f"{file.parent.name}/{file.stem}": file for file in sorted(STUDIES.glob("*/[!_]*.yaml"))}


def find(reference: str, place: Place) -> Path:
    """A file (relative to `place`, with or without .yaml) or a shipped experiment."""
    written = place.folder / Path(reference).expanduser()
    for candidate in (written, Path(f"{written}.yaml"), shipped().get(reference)):
        if candidate is not None and os.path.isfile(candidate):  # noqa: PTH113 (Path raises on a long name)
            return candidate.resolve()
    names = [*shipped(), *dict.fromkeys(name.split("/")[0] for name in shipped())]
    hint = suggest(reference, names).partition("Choose")[0]
    message = f"'{reference}' is neither a file nor a shipped spec. {hint}`modelsys list` shows those."
    raise SpecError([Problem(place, (), message)])


def is_spec(reference: str) -> bool:
    """Whether this names a file, a shipped experiment or a shipped study."""
    written = Path(reference).expanduser()
    is_file = any(os.path.isfile(f"{written}{ending}") for ending in ("", ".yaml"))  # noqa: PTH113
    return is_file or any(reference in (name, name.partition("/")[0]) for name in shipped())


def sources(reference: Reference, scale: str = "laptop", settings: Settings = ()) -> list[Source]:
    """One source, or for a shipped study one for each of its experiments that has this scale."""
    here = Place("", None, Path.cwd())
    if isinstance(reference, Mapping):
        place = attrs.evolve(here, source="<spec>")
        data = _inherit(document.as_block(reference, place), ())
        return [_compose(data, "experiment", place, scale, settings)]
    reference = os.fspath(reference)
    study = [file for name, file in shipped().items() if name.startswith(f"{reference}/")]
    if not study:
        return [from_file(find(reference, here), scale, settings)]
    return [from_file(file, scale, settings) for file in [f for f in study if scale in scales_of(f)] or study]


def scales_of(file: Path) -> list[str]:
    return ["laptop", *present(_inherit(document.read(file), (file,)).get("scales"))]


def from_file(file: Path, scale: str = "laptop", settings: Settings = ()) -> Source:
    written = document.read(file)
    name = f"{file.parent.name}/{file.stem}" if file.parent.parent == STUDIES else file.stem
    source = next(iter(written.places.values())).source if written else str(file)
    composed = _compose(_inherit(written, (file,)), name, Place(source, 1, file.parent), scale, settings)
    return attrs.evolve(composed, file=None if file.parent.parent == STUDIES else file)


def related(reference: str, place: Place, scale: str, settings: Settings = ()) -> Source:
    """A spec that another one names, at the same scale if it has that."""
    file = find(reference, place)
    return from_file(file, scale if scale in scales_of(file) else "laptop", settings)


def _inherit(written: Block, lineage: tuple[Path, ...]) -> Block:
    parent = written.get("extends")
    if parent is None:
        return apply(Block({"training": Block({"type": "gradient"})}), written.without("extends"))
    place = written.places["extends"]
    if not isinstance(parent, str):
        raise SpecError([Problem(place, ("extends",), "give the path or name of one spec")])
    file = find(parent, place)
    if file in lineage or len(lineage) > document.MAX_DEPTH:
        chain = " -> ".join(each.name for each in (*lineage, file))
        what = "form a cycle" if file in lineage else f"are over {document.MAX_DEPTH} deep"
        raise SpecError([Problem(place, ("extends",), f"these specs {what}: {chain}. Remove one `extends`.")])
    return apply(_inherit(document.read(file), (*lineage, file)).without("name"), written.without("extends"))


def _compose(data: Block, default_name: str, place: Place, scale: str, settings: Settings) -> Source:
    problems = Problems(str(place))
    scales = present(data.get("scales"))
    if not isinstance(data.get("scales"), Block | None):
        problems.add(data, ("scales",), "expected a mapping from each scale's name to its overrides")
    for name, overrides in scales.items():
        if name == "laptop" or not isinstance(overrides, Block):
            problems.add(
                data, ("scales", name), "a scale is a mapping of overrides; the body itself is `laptop`"
            )
    if scale not in ("laptop", *scales):
        problems.add(data, ("scales",), f"there is no scale '{scale}'. {suggest(scale, ['laptop', *scales])}")
    problems.raise_any()

    parsed = _parse_settings(settings)
    scaled = apply(data.without("scales"), scales.get(scale, Block()))
    data = apply_dotted(scaled, parsed)
    name = data.get("name", default_name)
    if not isinstance(name, str) or not name.strip() or "@" in name or not name.isprintable():
        problems.add(
            data, ("name",), f"a name is one line of text without '@' (quote a number), not {name!r}"
        )
    elif len(folder_name(stored_name(name, scale))) > MAX_NAME:
        problems.add(data, ("name",), f"the name is too long (at most {MAX_NAME} plain characters)")
    for key in data.keys() & {"extends", "scales"}:
        problems.add(data, (key,), "this key belongs at the top of a file")
    problems.raise_any()
    return Source(name, scale, data, place, parsed, digest(scaled))


def _parse_settings(settings: Settings) -> list[tuple[str, Any, Place]]:
    place = Place("--set", None, Path.cwd())
    if isinstance(settings, Mapping):
        return [(path, value, place) for path, value in document.as_block(settings, place).items()]
    parsed = []
    for setting in settings:
        path, equals, text = setting.partition("=")
        if not equals or not all(path.split(".")) or path.count(".") > document.MAX_DEPTH:
            raise SpecError(
                [Problem(place, (), f"write path=value, such as model.units=64, not '{setting}'")]
            )
        parsed.append((path.strip(), document.parse_argument(text, place), place))
    return parsed


def starter(reference: str, scale: str) -> str:
    """A spec that stands alone, for a user to edit. Claims and figures stay behind with their study."""
    source = from_file(find(reference, Place("--from", None, Path.cwd())), scale)
    body = _with_absolute_files(
        source.data.without("name", "claims", "confirm", "figures"), source.place.folder
    )
    return f"# Started from {source.stored_name}.\n{document.dump(body)}"


def _with_absolute_files(value: Any, folder: Path) -> Any:
    if isinstance(value, Block):
        places = {key: place.folder for key, place in value.places.items()}
        return {key: _with_absolute_files(each, places.get(key, folder)) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_absolute_files(each, folder) for each in value]
    is_file = isinstance(value, str) and "." in value and os.path.isfile(folder / value)  # noqa: PTH113
    return str((folder / value).resolve()) if is_file else value
