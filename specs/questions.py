"""What a spec asks of its results: claims and figures."""

from collections.abc import Iterator
from typing import Any

import attrs

from ..analyses.claims import Claim
from ..analyses.figures.base import Figure
from ..errors import ModelsysError
from ..storage.submission import Submission
from .document import adopt
from .keys import walk
from .merge import present
from .problems import Block, KeyPath, Place, Problems, SpecError, place_of
from .source import Settings, Source, related
from .structure import structure


@attrs.frozen
class Questions:
    claims: dict[str, Claim]
    figures: dict[str, Figure]

    def _entries(self) -> Iterator[tuple[KeyPath, Claim | Figure]]:
        yield from ((("claims", name), claim) for name, claim in self.claims.items())
        yield from ((("figures", name), figure) for name, figure in self.figures.items())

    def siblings(self, source: Source, settings: Settings = ()) -> dict[str, Source]:
        """The other specs that are pooled, by the names that they are given here."""
        found = {}
        for path, entry in self._entries():
            place = place_of(source.data, path) or source.place
            for each in walk(entry):
                for name in getattr(each, "experiments", ()):
                    if name not in found:
                        found[name] = related(name, place, source.scale, settings)
        return found

    def sibling_names(self, source: Source, problems: Problems) -> dict[str, str]:
        try:
            return {name: sibling.stored_name for name, sibling in self.siblings(source).items()}
        except SpecError as error:
            problems.absorb(error)
            return {}

    def check(self, submission: Submission, data: Block, problems: Problems) -> None:
        """Refuse names that this experiment's results will not have. Pooled ones are checked when used."""
        for path, entry in self._entries():
            try:
                if not entry.experiments:
                    entry.check(submission)
            except ModelsysError as error:
                problems.add(data, path, str(error))


def read_questions(data: Block, problems: Problems) -> Questions:
    def collection(key: str, cls: Any) -> dict[str, Any]:
        if not isinstance(data.get(key), Block | None):
            problems.add(data, (key,), f"expected a mapping from names to {key}")
        entries = present(data.get(key))
        read = {name: structure(entry, cls, data, (key, name), problems) for name, entry in entries.items()}
        return {name: entry for name, entry in read.items() if entry is not None}

    return Questions(collection("claims", Claim), collection("figures", Figure))


def stored_questions(submission: Submission, place: Place) -> tuple[Questions, list[str]]:
    """A submission's claims and figures, and why any can no longer be read (a plug-in's figure, say)."""
    problems = Problems(submission.stored_name)
    questions = read_questions(adopt(submission.spec, place), problems)
    return questions, [str(problem) for problem in problems.found]
