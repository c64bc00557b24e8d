"""Where a store keeps copies of the user's code, and of the data that goes with it."""

from pathlib import PurePath

from .backends.base import Backend
from .files import StoreError

CODE = "code"  # A folder for each snapshot of a spec's plug-ins.
INPUTS = "inputs"  # A folder for each content of a data file, however many snapshots have it.
MANIFEST = "modelsys-code.json"


def input_name(content: str, path: str) -> str:
    return f"{INPUTS}/{content}/{PurePath(path).name}"


def data_behind(backend: Backend, snapshot: str) -> set[str]:
    """The digests of the data files in a snapshot's packages."""
    try:
        manifest = backend.read_json(f"{CODE}/{snapshot}/{MANIFEST}")
    except (FileNotFoundError, StoreError):
        return set()
    return {content for files in manifest.get("data", {}).values() for content in files.values()}
