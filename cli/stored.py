"""Which stored experiments a command's argument means."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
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
        from ..specs.source import sources

        name = sources(name)[0].name
    if scale and stored_name(name, scale) in store.experiments():
        return [store.view(stored_name(name, scale))]
    return store.views(f"{name}@{scale}" if scale else name)
