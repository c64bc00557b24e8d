"""Watching what the user's code reads: files, folders and environment variables, and what cannot be seen."""

import glob
import os
import sys
import threading
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import attrs

from ...registry.component import PACKAGE
from ..inputs import files_in, stamps
from .modules import is_installed, is_own, top_level
from .observed import ABSENT, UNSEEN, Inputs, fingerprint
from .reach import remember

# These open a file in compiled code, and Python sees nothing of its name on the way.
COMPILED_READERS = {"netCDF4": "Dataset", "cv2": "imread"} | {
    f"safetensors{part}": "safe_open" for part in ("", ".torch", ".numpy")
}
_ASKS_MORE_THAN_PRESENCE = ("", "stat", "getsize", "getmtime", "getctime")
_READ_FOLDERS = {"pyarrow", "polars"}  # They take a folder for one table, in compiled code.
UNSEEABLE = {
    "subprocess.Popen": "runs another program",
    "os.system": "runs another program",
    "os.fork": "starts another process",
    "socket.connect": "opens a connection",
    "builtins.input": "asks for input",
}
_ROOT = str(Path(__file__).parents[2])
_NO_INPUTS = (
    *(f"/{name}/" for name in ("proc", "sys", "dev", "etc", "usr/share", "usr/lib")),
    *(f"{_ROOT}/{name}/" for name in ("analyses", "cli", "engine", "registry", "specs", "storage")),
)
_ENGINE = tuple(f"{PACKAGE}.{name}" for name in ("cli", "engine", "specs"))
_HOUSEKEEPING = {
    "importlib",
    "_frozen_importlib",
    "linecache",
    "pkgutil",
    "platform",
    "sysconfig",
    "tempfile",
}
_IMPORTER = ("importlib._bootstrap", "_frozen_importlib")
_THREAD_POOLS = ("concurrent.futures.thread", "multiprocessing.pool")

_OBSERVERS: list["Observer"] = []  # Innermost last.
_BUSY = threading.local()  # Fingerprinting reads files too.


@attrs.define
class _Callers:
    own: list[FrameType]  # The user's frames, innermost first. Empty if the read is not on their behalf.
    between: set[str]  # The top-level modules through which the innermost made the call.
    called: str = ""  # The function in those that it called, if any.

    @property
    def is_users(self) -> bool:
        return bool(self.own) and self.between.isdisjoint(_HOUSEKEEPING)

    @property
    def is_through_library(self) -> bool:
        return not self.between <= sys.stdlib_module_names


@attrs.define(eq=False)
class Observer:
    covered: Collection[str] = ()  # Files and folders that count already, or that are the engine's own.
    code: Container[str] = ()  # The paths that are fingerprinted as code. A file beside them may not be.
    on_change: Callable[[str, str | None], None] = lambda name, value: None  # None withdraws an input.
    inputs: Inputs = attrs.Factory(dict)
    _owners: dict[str, set[tuple[int, Any]]] = attrs.Factory(dict)
    _frames: dict[tuple[int, Any], dict[str, Any]] = attrs.Factory(dict)  # An owner's globals.
    _made: set[str] = attrs.Factory(set)  # What the code wrote from nothing, and so is no input.
    _ensured: set[str] = attrs.Factory(set)  # Presences that the code itself has seen to.
    _named: dict[str, Any] = attrs.Factory(dict)  # Inputs that may turn out to be outputs, as they were.
    _is_own: Callable[[str], bool] = attrs.Factory(lambda: cache(is_own))
    _working: str = attrs.Factory(os.getcwd)

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        match event, *args:
            case "open", path, _, int(flags):
                is_read = flags & os.O_ACCMODE != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL)
                if is_read:
                    self._path("file", path)
                # Mode `r+`, which is NumPy's default for a memmap, may write nothing. If it does, the file differs.
                if not is_read or flags & os.O_CREAT:
                    self._wrote(path, is_whole=bool(flags & (os.O_TRUNC | os.O_EXCL)))
            case "os.rename", _, path, *_:
                self._wrote(path, is_whole=True)
            case "os.mkdir", path, *_:
                self._wrote(path, is_whole=not os.path.lexists(path))
            case "exec", code if os.path.isfile(name := getattr(code, "co_filename", "")):  # noqa: PTH113
                self._path("file", name, even_imported=True)
            case "sqlite3.connect", str(address) if address.startswith("file:"):
                self._path("file", unquote(urlsplit(address).path), is_only_named=True)
            case "link", path:
                self._path("link", path)
            case "ctypes.dlopen" | "sqlite3.connect" | "handed", path:
                self._path("file", path, is_only_named=True)
            case "named", path if self._written(path) and (callers := self._callers()).is_through_library:
                self._path("file", path, is_only_named=True)
                if callers.between & _READ_FOLDERS and os.path.isdir(path):  # noqa: PTH112
                    self._path("pattern", f"{glob.escape(os.fsdecode(path))}/**", is_only_named=True)
                    for file in files_in(Path(os.fsdecode(path))):
                        self._path("file", file, is_only_named=True)
            case "stat", path if self._written(path):
                callers = self._callers()
                is_read = callers.is_through_library or callers.called in _ASKS_MORE_THAN_PRESENCE
                self._path("file" if is_read else "presence", path, is_only_named=True)
            case "os.listdir" | "os.scandir", path if not _is_globbing():
                self._path("folder", path or ".")
            case "glob.glob/2", pattern, _, root, _:
                self._path("pattern", os.path.join(glob.escape(os.fspath(root or "")), pattern))  # noqa: PTH118
            case "pathlib.Path.glob" | "pathlib.Path.rglob", root, pattern:
                below = "**/" if event.endswith("rglob") else ""
                self._path("pattern", f"{glob.escape(str(root))}/{below}{pattern}")
            case "variable", name:
                # What a library asks of the environment differs from a driver to its workers.
                if (callers := self._callers()).between <= {"os", "collections", "posixpath", "pathlib"}:
                    self._note(f"variable:{os.fsdecode(name)}", callers)
            case _ if event in UNSEEABLE:
                callers = self._callers()
                is_chore = event == "subprocess.Popen" and callers.is_through_library  # Such as `lscpu`.
                if callers.is_users and not is_chore and "ctypes" not in callers.between:
                    self._note(f"{UNSEEN}:{UNSEEABLE[event]}", callers)

    def _callers(self, even_imported: bool = False) -> _Callers:
        callers, frame = _Callers([], set()), sys._getframe(1)
        while frame.f_globals is globals() and frame.f_back:
            frame = frame.f_back
        for each in _outward(frame):
            if (module := each.f_globals.get("__name__") or "").startswith(_ENGINE):
                break
            if module.startswith(_IMPORTER) and not (callers.own or even_imported):
                break  # A library is being imported, which makes thousands of such calls.
            if self._is_own(module) or (module in _THREAD_POOLS and PACKAGE not in callers.between):
                callers.own.append(each)
            elif not callers.own and module != __name__:
                callers.between.add(top_level(module))
                callers.called = each.f_code.co_name
        return callers

    def _written(self, path: Any) -> str | None:
        """As it is recorded. None if it can be no input."""
        if not isinstance(path, str | bytes | os.PathLike) or "\0" in (text := os.fsdecode(path)):
            return None
        if "-packages/" in text:  # Most are, and this is the quickest test.
            return None
        whole = os.path.abspath(text)  # noqa: PTH100
        if whole.startswith(_NO_INPUTS) or "/__pycache__/" in whole or is_installed(Path(whole)):
            return None
        if whole in self.code or self._is_covered(whole) or not self._made.isdisjoint(_with_parents(whole)):
            return None
        is_relative = not os.path.isabs(text) and os.getcwd() == self._working  # noqa: PTH109, PTH117
        return os.path.normpath(text) if is_relative else whole

    def _is_covered(self, whole: str) -> bool:
        return any(each in self.covered for each in _with_parents(whole))

    def _path(self, kind: str, path: Any, is_only_named: bool = False, even_imported: bool = False) -> None:
        if (written := self._written(path)) is None:
            return
        callers = self._callers(even_imported)
        if not (callers.is_users or (even_imported and callers.own and not callers.is_through_library)):
            return
        if (name := f"{kind}:{written}") in self._ensured:
            return
        if not is_only_named:
            if name in self._named and self._named.pop(name) != _state(name):  # Compiled code has written it.
                self._withdraw(name)
                self._made.add(os.path.abspath(written))  # noqa: PTH100
                return
        elif kind == "file" and not os.path.isfile(written):  # noqa: PTH113
            return
        elif name not in self.inputs:
            self._named[name] = _state(name)
        self._note(name, callers)

    def _note(self, name: str, callers: _Callers) -> None:
        if not callers.own:
            return
        if name not in self.inputs:
            self.inputs[name] = fingerprint(name)
            self.on_change(name, self.inputs[name])
        for frame in callers.own:
            self._frames[owner := (id(frame.f_globals), frame.f_code)] = frame.f_globals
            self._owners.setdefault(name, set()).add(owner)

    def _wrote(self, path: Any, is_whole: bool) -> None:
        if (written := self._written(path)) is None or not (callers := self._callers()).own:
            return
        was_read = self.inputs.get(name := f"file:{written}", ABSENT) != ABSENT and name not in self._named
        self._withdraw(name)
        self._withdraw(presence := f"presence:{written}")
        self._ensured.add(presence)
        if was_read:
            self._note(f"{UNSEEN}:rewrites the file {written}", callers)
        if is_whole or was_read:
            self._made.add(os.path.abspath(written))  # noqa: PTH100

    def _withdraw(self, name: str) -> None:
        self._named.pop(name, None)
        if self.inputs.pop(name, None) is not None:
            self.on_change(name, None)

    def _close(self, is_import: bool) -> None:
        for name in [name for name, state in self._named.items() if _state(name) != state]:
            self._withdraw(name)
        for name, value in self.inputs.items():
            if name.startswith("file:") and self._is_covered(os.path.abspath(name[5:])):  # noqa: PTH100
                continue  # Which files a spec declares is known only when it has been read.
            # A module may set a variable that it found unset. It will have done so again by the next comparison.
            settled = fingerprint(name) if is_import and name.startswith("variable:") else value
            for owner in self._owners.get(name, ()):
                remember(self._frames[owner], owner[1], name, settled)


def _state(name: str) -> Any:
    kind, _, path = name.partition(":")
    return stamps(Path(path)) if kind == "file" else fingerprint(name)


def _outward(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def _with_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _is_globbing() -> bool:
    """A pattern is an input by its matches, and not by all the folders that it looks through."""
    caller = next(frame for frame in _outward(sys._getframe()) if frame.f_globals is not globals())
    is_library = top_level(caller.f_globals.get("__name__", "")) in ("glob", "pathlib")
    return is_library and caller.f_code.co_name not in ("iterdir", "walk")


_EVENTS = {
    *(
        "open",
        "exec",
        "os.rename",
        "os.mkdir",
        "os.listdir",
        "os.scandir",
        "ctypes.dlopen",
        "sqlite3.connect",
    ),
    *("glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob", *UNSEEABLE),
}


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if _OBSERVERS and event in _EVENTS:
        _tell(event, args)


def _tell(event: str, args: tuple[Any, ...]) -> None:
    if _OBSERVERS and not getattr(_BUSY, "is_busy", False):
        _BUSY.is_busy = True
        try:
            _OBSERVERS[-1].hear(event, args)
        finally:
            _BUSY.is_busy = False


def _telling(event: str, function: Any, place: int = 0) -> Any:
    """The function, made to tell of one of its arguments."""

    @wraps(function, updated=())
    def told(*args: Any, **kwargs: Any) -> Any:
        _tell(event, (*args[place:], *kwargs.values())[:1])
        return function(*args, **kwargs)

    return _TellingClass(function, told) if isinstance(function, type) else told


@attrs.frozen
class _TellingClass:
    """Stands for a compiled class. A subclass would do, but netCDF4's crash when they are collected."""

    _real: type
    _told: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._told(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._real)

    def __mro_entries__(self, _: Any) -> tuple[type]:
        return (self._real,)

    def __or__(self, other: Any) -> Any:
        return self._real | other


@cache
def _listen() -> None:
    sys.addaudithook(_audit)  # It cannot be removed, so shipped components alone never add it.


@contextmanager
def observing(observer: Observer, is_import: bool = False) -> Iterator[Observer]:
    """Python's audit events show most reads. The few functions that raise none are wrapped for the block."""
    _listen()
    with ExitStack() as stack:
        if not _OBSERVERS:
            wrapped = [(os, "stat", "stat", 0), (os, "fspath", "named", 0), (os, "readlink", "link", 0)]
            wrapped += [
                (sys.modules[m], name, "handed", 0)
                for m, name in COMPILED_READERS.items()
                if m in sys.modules
            ]
            for holder, name, event, place in [*wrapped, (type(os.environ), "__getitem__", "variable", 1)]:
                stack.enter_context(patch.object(holder, name, _telling(event, getattr(holder, name), place)))
        _OBSERVERS.append(observer)
        try:
            yield observer
        finally:
            _OBSERVERS.remove(observer)
            observer._close(is_import)
