"""Which stored experiments a command's argument means."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import ModelsysError

if TYPE_CHECKING:
    from ..specs.source import Source
    from ..storage.store import Store
    from ..storage.view import View


def stored_views(store: "Store", name: str | None, scale: str | None) -> list["View"]:
    from ..storage.files import StoreError
    from ..storage.submission import stored_name

    if name is None:
        if not (views := [view for view in store.views() if scale in (None, view.submission.scale)]):
            raise StoreError(f"the store has nothing at the scale '{scale}'")
        return views
    if name not in store.experiments() and Path(name).is_file():
        return _of_file(store, Path(name).resolve(), scale)
    if scale and stored_name(name, scale) in store.experiments():
        return [store.view(stored_name(name, scale))]
    return store.views(f"{name}@{scale}" if scale else name)


def stored_view(store: "Store", name: str, scale: str | None) -> "View":
    if len(views := stored_views(store, name, scale)) > 1:
        raise ModelsysError(
            f"choose one experiment: {', '.join(each.submission.stored_name for each in views)}"
        )
    return views[0]


def _of_file(store: "Store", file: Path, scale: str | None) -> list["View"]:
    """Files in two folders may give their experiments one name, so this finds what that very file submitted."""
    from ..specs.source import from_file, scales_of
    from ..storage.files import StoreError
    from ..storage.origins import warn
    from ..storage.store import CONFIRMED

    views = []
    for latest in stored_views(store, from_file(file).name, scale):
        name, at = latest.submission.stored_name, latest.submission.scale
        source = from_file(file, at if at in scales_of(file) else "laptop")
        if not (candidates := store.latest_by_file(name)):
            raise StoreError(
                f"{file.name} has not been run on its own seeds. For the drawn ones, give '{name}{CONFIRMED}'."
            )
        own = [view for view in candidates if view.submission.spec_file == store.recorded(file)]
        alike = [view for view in candidates if _is_as_written(view, source)]
        unknown = [view for view in candidates if view.submission.spec_file is None]
        if found := own or alike or unknown:
            views.append(found[-1])
            if found[-1] not in alike:
                warn(f"{file.name} is not as it was when '{name}' was run; these are the results of then")
    if not views:
        raise StoreError(
            f"the stored '{file.stem}' came from another file than {file}. Ask for it by name, or run this one."
        )
    return views


def _is_as_written(view: "View", source: "Source") -> bool:
    return (
        view.submission.provenance.get("spec_digest") == source.digest or view.submission.spec == source.data
    )
