"""The inputs of one stage in progress: those that its spec declares, and those that the user's code reads."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import ModelsysError
from ..registry.component import REGISTERED, is_shipped
from ..registry.definitions import LISTED
from ..specs.code.observed import Inputs, as_record, first_change
from ..specs.code.plugins import Plugins, observing_plugins
from ..specs.code.reach import inputs_behind
from ..specs.inputs import content_digest, stamps
from ..specs.stages import Stage
from ..storage.attempts import Attempt

JOURNAL = "observed.jsonl"  # In an attempt's folder, for whoever takes over its progress.


@contextmanager
def unchanged(inputs: Mapping[str, str], attempt: Attempt) -> Iterator[None]:
    """Refuse a stage whose input files, which are given with their digests, change before it ends."""
    before = {path: stamps(Path(path)) for path in inputs}
    for path, content in inputs.items():
        if not Path(path).exists() or content_digest(Path(path)) != content:
            raise ModelsysError(f"{path} has changed or gone since the sweep was planned; run it again")
    try:
        yield
    finally:
        if written := [path for path in inputs if stamps(Path(path)) != before[path]]:
            attempt.resume_file.unlink(missing_ok=True)
    if written:
        raise ModelsysError(f"{written[0]} was written to while this stage ran; run it again")


class InputWatch:
    """Gathers what the user's code reads for a stage: now, before an interruption, or in a shorter training."""

    def __init__(self, attempt: Attempt, home: str) -> None:
        self._attempt, self._home, self._journal = attempt, home, attempt.folder / JOURNAL
        self._inputs: Inputs = {}

    def record(self) -> dict[str, Any]:
        return as_record(self._inputs, self._home)

    def take_over(self, earlier: Mapping[str, Any]) -> None:
        """The inputs of work that this stage goes on from."""
        for name, value in earlier.get("inputs", {}).items():
            self._note(name, value)

    @contextmanager
    def of(self, stages: Sequence[Stage], plugins: Sequence[Plugins]) -> Iterator[None]:
        """The first stage is computed in the block, and the others made its models. Plug-ins must be in force."""
        code = stages[0].code
        if not code.is_users:
            yield
            return
        self._resume()
        modules = [
            each.snapshot.modules[n] for each in plugins for n in code.modules if n in each.snapshot.modules
        ]
        imported = {name for module in modules for name in module.imports}
        self.take_over({"inputs": inputs_behind(_roots(stages), code.modules, imported)})
        declared = [str(self._attempt.folder), *(path for stage in stages for path in stage.files)]
        with observing_plugins(plugins, declared, self._note):
            yield

    def _resume(self) -> None:
        """Saved progress stands only if all that went into it is as it was."""
        earlier: dict[str, str | None] = {}
        with suppress(FileNotFoundError, ValueError):  # Its last line may be half written.
            for line in self._journal.read_bytes().splitlines():
                earlier.update(json.loads(line))
        self._journal.unlink(missing_ok=True)
        # A file that was only looked for, and has gone while the stage was under way, is no input.
        kept = {
            n: was
            for n, was in earlier.items()
            if was and not (n.startswith("presence:") and was == "present")
        }
        if first_change(as_record(kept, self._home), self._home, trusts_unseen=True):
            self._attempt.resume_file.unlink(missing_ok=True)
        elif self._attempt.resume_file.exists():
            self.take_over({"inputs": kept})

    def _note(self, name: str, value: str | None) -> None:
        if value is None:
            self._inputs.pop(name, None)
        else:
            self._inputs[name] = value
        with self._journal.open("a") as journal:
            journal.write(json.dumps({name: value}) + "\n")


def _roots(stages: Sequence[Stage]) -> list[Any]:
    """The user's classes and functions that these stages' components name."""
    words = {word for stage in stages for word in _words(stage.to_json())}
    classes = [cls for (_, name), cls in REGISTERED.items() if name in words and not is_shipped(cls)]
    return classes + [
        vars(module)[w] for listed in LISTED for module in listed for w in words & vars(module).keys()
    ]


def _words(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from (word for key in ("type", "name") if isinstance(word := data.get(key), str))
    for each in data.values() if isinstance(data, dict) else data if isinstance(data, list | tuple) else ():
        yield from _words(each)
