"""How each statement of the papers stands. Every verdict comes from a ledger."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from modelsys.analyses.claims import Claim
from modelsys.analyses.ledger import Confirmation, Ledger
from modelsys.analyses.verdicts import Verdict
from modelsys.engine.confirmation import ledger_beside
from modelsys.specs.document import read
from modelsys.specs.frozen import ANY_SEEDS, on_seeds
from modelsys.specs.problems import Problems
from modelsys.specs.questions import read_questions
from modelsys.specs.source import from_file, scales_of

STATEMENTS = Path(__file__).with_name("statements.yaml")


@attrs.frozen
class Test:
    """A shipped claim, with the attempts that its experiment has had."""

    experiment: str
    name: str
    claim: Claim
    attempts: list[Confirmation]
    verdict: (
        Verdict | None
    )  # From the last attempt, if that is finished and froze the test as the spec has it now.

    @property
    def holds(self) -> bool:
        return self.verdict is not None and self.verdict.verdict == "holds" and self.verdict.firm

    @property
    def contradicts(self) -> bool:
        """Whether the value itself firmly misses. A control that passes shows only that the test cannot tell."""
        return self.verdict is not None and self.claim.expect.decides(self.verdict.interval) is False


def tests_in(file: Path) -> list[Test]:
    source = from_file(file)
    attempts = Ledger(ledger_beside(source)).attempts(source.name)
    last = attempts[-1] if attempts and attempts[-1].opening.scale in scales_of(file) else None
    source = from_file(file, last.opening.scale) if last else source
    questions = read_questions(source.data, problems := Problems(source.name))
    problems.raise_any()
    is_current = bool(
        last and last.is_finished and questions.confirm and questions.confirm.looks == last.opening.looks
    )
    is_current = is_current and on_seeds(source, (), ANY_SEEDS).frozen() == last.opening.claims
    return [
        Test(source.name, name, claim, attempts, last.verdict(name) if is_current else None)
        for name, claim in questions.claims.items()
    ]


@attrs.frozen(kw_only=True)
class Statement:
    number: int
    study: str
    says: str
    model: str = ""
    departs: str = ""
    note: str = ""
    untested: str = ""
    tests: list[Test]

    @property
    def standing(self) -> str:
        if any(each.contradicts for each in self.tests):
            return "contradicted"
        if self.untested or not self.tests or not all(each.verdict for each in self.tests):
            return "open"
        return "confirmed" if all(each.holds for each in self.tests) else "undecided"

    @property
    def attempts(self) -> int:
        """The most that any of its experiments has had."""
        return max((len(each.attempts) for each in self.tests), default=0)


def statements(tests: Sequence[Test]) -> list[Statement]:
    return [
        Statement(
            number=int(number),
            study=study,
            **words,
            tests=[x for x in tests if x.claim.statement == int(number)],
        )
        for study, own in read(STATEMENTS).items()
        for number, words in own.items()
    ]
