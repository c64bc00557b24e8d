"""How each shipped claim, and each statement of the papers, stands on the results in a store."""

from collections.abc import Sequence
from pathlib import Path

import attrs

from modelsys.analyses.claims import Claim, Verdict
from modelsys.engine.answers import current_findings
from modelsys.specs.document import read
from modelsys.specs.experiment import load_experiments
from modelsys.specs.source import scales_of, shipped
from modelsys.storage.store import Store

STATEMENTS = Path(__file__).with_name("statements.yaml")


@attrs.frozen
class Entry:
    """A claim, with its verdict if its experiment has been run."""

    experiment: str
    name: str
    claim: Claim
    scale: str | None
    verdict: Verdict | None

    @property
    def study(self) -> str:
        return self.experiment.partition("/")[0]

    @property
    def holds_firmly(self) -> bool:
        return self.verdict is not None and self.verdict.verdict == "holds" and self.verdict.is_firm()

    @property
    def contradicts(self) -> bool:
        """Whether the value itself firmly misses. A control that passes shows only that the test cannot tell."""
        return (
            self.verdict is not None
            and self.verdict.claim.expect.decides(self.verdict.value.interval()) is False
        )


@attrs.frozen
class Outcome:
    """One experiment."""

    name: str
    runs: dict[str, tuple[int, int]]  # By scale: those that are done, and all.
    cpu_seconds: dict[str, float]  # By stage key.
    entries: list[Entry]


def outcome(store: Store, name: str, scales: Sequence[str], settings: Sequence[str] = ()) -> Outcome:
    """The claims of the first scale, each judged at the first scale that has all the runs it needs."""
    runs, cpu_seconds, entries = {}, {}, {}
    for scale in dict.fromkeys(scale for scale in scales if scale in scales_of(shipped()[name])):
        (experiment,) = load_experiments(name, scale, settings)
        findings = current_findings(store, experiment, settings, False)
        claims, states = findings.claims, list(map(findings.view.state, range(len(experiment.resources))))
        entries = entries or {key: Entry(name, key, claim, None, None) for key, claim in claims.items()}
        tested = [each for each in findings.verdicts() if each.verdict != "untested" and each.name in entries]
        new = [each for each in tested if entries[each.name].verdict is None]
        entries |= {each.name: attrs.evolve(entries[each.name], scale=scale, verdict=each) for each in new}
        if new or set(states) == {"done"}:
            runs[scale] = states.count("done"), len(states)
            results = {key: findings.view.finder.result(key) for key in experiment.stages}
            cpu_seconds |= {key: result.cpu_seconds for key, result in results.items() if result}
        if all(entry.verdict for entry in entries.values()):
            break
    return Outcome(name, runs, cpu_seconds, list(entries.values()))


@attrs.frozen(kw_only=True)
class Statement:
    number: int
    study: str
    says: str
    untested: str = ""
    entries: list[Entry]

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
            entries=[entry for entry in entries if entry.claim.statement == int(number)],
        )
        for study, own in read(STATEMENTS).items()
        for number, words in own.items()
    ]
