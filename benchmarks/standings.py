"""How each shipped claim, and each statement of the papers, stands on the recorded verdicts."""

from collections.abc import Sequence
from pathlib import Path

import attrs
from records import Cost, Record, Ruling, questions_of

from modelsys.analyses.claims import Claim
from modelsys.specs.document import read
from modelsys.specs.source import from_file, scales_of, shipped

STATEMENTS = Path(__file__).with_name("statements.yaml")
LARGER = "workstation"  # The scale for what costs more than `make reproduce` may.


@attrs.frozen
class Entry:
    """A claim, with its ruling if its experiment has been run."""

    experiment: str
    name: str
    claim: Claim
    scale: str | None
    ruling: Ruling | None
    outranked: bool = False  # The claim has been judged at the larger scale too, and that is what counts.

    @property
    def study(self) -> str:
        return self.experiment.partition("/")[0]

    @property
    def holds_firmly(self) -> bool:
        return self.ruling is not None and self.ruling.verdict == "holds" and not self.ruling.doubt

    @property
    def contradicts(self) -> bool:
        """Whether the value itself firmly misses. A control that passes shows only that the test cannot tell."""
        return self.ruling is not None and self.ruling.value_misses_firmly


@attrs.frozen
class Outcome:
    """One experiment."""

    name: str
    costs: dict[str, Cost]  # By scale.
    entries: list[Entry]


def outcome(name: str, scale: str, settings: Sequence[str], records: dict[str, Record]) -> Outcome:
    """Each claim with its rulings, of which the largest scale's counts. The quick scale stands in for `scale`."""
    has_larger = scale == "laptop" and LARGER in scales_of(shipped()[name])
    claims = {
        at: questions_of(from_file(shipped()[name], at, settings)).claims
        for at in [LARGER] * has_larger + [scale]
    }

    def entry(key: str, at: str) -> Entry:
        for source in (at, "quick") if at == scale else (at,):
            if source in records and key in records[source].rulings:
                return Entry(name, key, claims[at][key], source, records[source].rulings[key])
        return Entry(name, key, claims[at][key], None, None)

    entries = []
    for key in claims[scale] | claims.get(LARGER, {}):
        largest_first = [entry(key, at) for at in claims if key in claims[at]]
        counted, *others = [each for each in largest_first if each.ruling] or largest_first[-1:]
        entries += [counted, *(attrs.evolve(each, outranked=True) for each in others)]
    used = {scale, *(entry.scale for entry in entries)}
    return Outcome(name, {at: record.cost for at, record in records.items() if at in used}, entries)


@attrs.frozen(kw_only=True)
class Statement:
    number: int
    study: str
    says: str
    untested: str = ""
    entries: list[Entry]

    @property
    def is_run(self) -> bool:
        return bool(self.entries) and all(entry.ruling for entry in self.entries)

    @property
    def lacks_seeds(self) -> bool:
        return self.is_run and any(entry.ruling.seeds_to_run for entry in self.entries)

    @property
    def standing(self) -> str:
        if any(entry.contradicts for entry in self.entries):
            return "contradicted"
        is_covered = self.entries and not self.untested
        return "reproduced" if is_covered and all(entry.holds_firmly for entry in self.entries) else "open"


def statements(entries: Sequence[Entry]) -> list[Statement]:
    return [
        Statement(
            number=int(number),
            study=study,
            **words,
            entries=[
                entry for entry in entries if entry.claim.statement == int(number) and not entry.outranked
            ],
        )
        for study, own in read(STATEMENTS).items()
        for number, words in own.items()
    ]
