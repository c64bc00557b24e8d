"""What a spec asks of its results: claims and figures."""

from collections.abc import Iterator
from typing import Any

import attrs

from ..analyses.claims import Claim
from ..analyses.figures.base import Figure
from ..errors import ModelsysError, suggest
from ..registry.component import REQUIRED, Invalid, param, schema
from ..storage.submission import Submission
from .document import as_block
from .keys import walk
from .merge import present
from .problems import Block, KeyPath, Place, Problems, SpecError, place_of
from .source import Settings, Source, related
from .structure import structure

MOST_LOOKS, MOST_SEEDS = 10, 10_000


@schema
class Confirm:
    """How `modelsys confirm` tests the claims."""

    seeds: int | tuple[int, ...] = param(
        REQUIRED, "The number of fresh seeds, or that at each planned look.", at_least=2, at_most=MOST_SEEDS
    )
    claims: tuple[str, ...] = param((), "The claims to confirm. If unset, all.")

    def __attrs_post_init__(self) -> None:
        if not 0 < len(self.looks) <= MOST_LOOKS or self.looks != sorted(set(self.looks)):
            raise Invalid(f"give from 1 to {MOST_LOOKS} looks, each with more seeds than the last", "seeds")

    @property
    def looks(self) -> list[int]:
        return [self.seeds] if isinstance(self.seeds, int) else list(self.seeds)


@attrs.frozen
class Questions:
    claims: dict[str, Claim]
    figures: dict[str, Figure]
    confirm: Confirm | None = None

    def to_confirm(self) -> "Questions":
        chosen = (self.confirm and self.confirm.claims) or self.claims
        return Questions(
            {name: each for name, each in self.claims.items() if name in chosen}, {}, self.confirm
        )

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

    confirm = (
        None
        if data.get("confirm") is None
        else structure(data["confirm"], Confirm, data, ("confirm",), problems)
    )
    known = data.get("claims") or ()  # Those that a scale or an extending spec has removed are passed over.
    places = [place_of(data, path) for path in [("confirm", "claims"), *(("claims", x) for x in known)]]
    listed, *written = (place and place.source for place in places)
    for name in confirm.claims if confirm and listed in written else ():
        if name not in known:
            problems.add(data, ("confirm", "claims"), f"there is no claim '{name}'. {suggest(name, known)}")
    return Questions(collection("claims", Claim), collection("figures", Figure), confirm)


def stored_questions(submission: Submission, place: Place) -> tuple[Questions, list[str]]:
    """A submission's claims and figures, and why any can no longer be read (a plug-in's figure, say)."""
    problems = Problems(submission.stored_name)
    questions = read_questions(as_block(submission.spec, place), problems)
    return questions, [str(problem) for problem in problems.found]
