"""Testing a spec's claims as a preregistered study would: on fresh seeds, with every attempt on record."""

import secrets
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import attrs

from .. import __version__
from ..analyses.evidence import Evidence
from ..analyses.ledger import SUFFIX, Confirmation, FrozenClaim, Ledger, Look, Opening, Ruling
from ..analyses.looks import miss_at_each_look
from ..analyses.verdicts import Verdicts
from ..errors import ModelsysError
from ..specs.code.observed import ABSENT, first_change
from ..specs.frozen import ANY_SEEDS, OWN, Seeded, on_seeds
from ..specs.inputs import digest
from ..specs.source import Reference, Settings, Source, sources
from ..storage.resolver import Resolver
from ..storage.result import Result
from ..storage.store import CONFIRMED, Store, folder_name
from ..storage.view import View
from .answers import ledger_in_store
from .launch import Options, execute
from .provenance import now
from .summary import Summary
from .work import Work

SEEDS = range(10**6, 2**31)  # Above any that a pilot is likely to have used, and within what libraries take.


def ledger_beside(source: Source) -> Path:
    stem = source.file.stem if source.file else folder_name(source.name.rpartition("/")[2])
    return source.place.folder / f"{stem}{SUFFIX}"


@attrs.define(slots=False)
class Confirmer:
    """Making one reads the spec and the ledger, and changes nothing."""

    source: Source
    settings: Settings
    store: Store
    ledger: Ledger
    _known: list[Confirmation] = attrs.field(init=False)  # The attempts when this command began.

    def __attrs_post_init__(self) -> None:
        self._known = self.ledger.attempts(self.source.name)

    @cached_property
    def test(self) -> Seeded:
        seeded = on_seeds(self.source, self.settings, ANY_SEEDS)
        if not (seeded.questions.confirm and seeded.questions.claims):
            raise ModelsysError(
                f"{self.source.name} needs `claims`, and a number of seeds, as in `confirm: {{seeds: [8, 16]}}`."
            )
        return seeded

    @property
    def looks(self) -> list[int]:
        assert self.test.questions.confirm
        return self.test.questions.confirm.looks

    @cached_property
    def claims(self) -> dict[str, FrozenClaim]:
        return self.test.frozen()

    def current(self, attempts: list[Confirmation] | None = None) -> Confirmation | None:
        """The latest attempt at this scale, if it froze the spec's test as it is now."""
        own = [
            x for x in (self._known if attempts is None else attempts) if x.opening.scale == self.source.scale
        ]
        return (
            own[-1]
            if own and (own[-1].opening.claims, own[-1].opening.looks) == (self.claims, self.looks)
            else None
        )

    def change(self, options: Options | None) -> str | None:
        """How the test differs from that of the latest attempt. Without `options`, nothing is run to find out."""
        if attempt := self.current():
            return self._changed_input(attempt, options)
        if not (last := [x.opening for x in self._known if x.opening.scale == self.source.scale][-1:]):
            return None
        was = last[0].claims
        if names := [x for x in was | self.claims if was.get(x) != self.claims.get(x)]:
            return f"something has changed in {', '.join(names)}, or in a stage, file or plug-in behind it"
        return "other looks are planned"

    def run(
        self, options: Options, again: bool, reason: str | None, rebuild: bool, say: Callable[[str], None]
    ) -> Verdicts:
        change = None if again else self.change(options)
        attempt = None if again or change else self.current()
        if rebuild and not attempt:
            raise ModelsysError(
                f"this test has no attempt to rebuild{f', because {change}' if change else ''}."
            )
        if change:
            say(f"This is a new attempt, because {change}.")
        if attempt and reason:
            raise ModelsysError(
                f"a reason is recorded when an attempt opens, and attempt {attempt.number} has this test. Add --again."
            )
        attempt = attempt or self._opened(reason)
        name, notes, failures = f"{self.source.stored_name}, attempt {attempt.number}", {}, list[str]()
        while not attempt.is_finished:
            count = self.looks[len(attempt.looks)]
            say(f"{name}: look {len(attempt.looks) + 1} of {len(self.looks)}, on {count} seeds")
            seeded = on_seeds(self.source, self.settings, attempt.opening.seeds[:count])
            failures, evidence = self._computed(seeded, options, attempt).failures, self._evidence(seeded)
            judged = [
                x.judge(claim, evidence, attempt.opening.miss) for claim, x in seeded.questions.claims.items()
            ]
            if failures and any(each.verdict == "untested" for each in judged):
                say(f"{name} stays open, because {len(failures)} runs failed. The first is {failures[0]}")
                say(
                    "Repeat the command to try them again. Mending the spec or a plug-in makes a new attempt."
                )
                return Verdicts(
                    attrs.evolve(each.as_verdict(), attempt=attempt.number, firm=False) for each in judged
                )
            notes = {each.name: each.notes for each in judged}
            attempt = self._looked(attempt, seeded, {each.name: Ruling.of(each) for each in judged})
        say(
            f"{name} ended at look {len(attempt.looks)} of {len(self.looks)}. It is recorded in {self.ledger.file}."
        )
        if rebuild:
            seeds = attempt.opening.seeds[: attempt.looks[-1].seeds]
            for failure in self._computed(
                on_seeds(self.source, self.settings, seeds), options, attempt
            ).failures:
                say(failure)
        if self.store.confirmed(self.source.stored_name, attempt.opening.id):
            say(f"Its runs are {self.source.stored_name}{CONFIRMED} in queries, figures and reports.")
        else:
            say("This store lacks its runs. --rebuild computes them again, and leaves the ledger as it is.")
        return Verdicts(
            attrs.evolve(
                verdict,
                says=each.says,
                expect=str(each.expect),
                known_gap=each.known_gap,
                notes=notes.get(claim, []),
            )
            for claim, each in self.test.questions.claims.items()
            if (verdict := attempt.verdict(claim))
        )

    def _opened(self, reason: str | None) -> Confirmation:
        opening = Opening(
            id=secrets.token_hex(6),
            experiment=self.source.name,
            scale=self.source.scale,
            attempt=0,
            time=now(),
            modelsys=__version__,
            reason=reason,
            looks=self.looks,
            miss=miss_at_each_look(self.looks),
            seeds=secrets.SystemRandom().sample(SEEDS, self.looks[-1]),
            claims=self.claims,
        )
        with self.ledger.locked():
            attempts = self.ledger.attempts(self.source.name)
            if theirs := self.current(attempts[len(self._known) :]):  # Another driver was quicker.
                return theirs
            self.ledger.append(attrs.evolve(opening, attempt=len(attempts) + 1))
        return self._read(opening.id)

    def _read(self, attempt: str) -> Confirmation:
        if not (
            found := [each for each in self.ledger.attempts(self.source.name) if each.opening.id == attempt]
        ):
            raise ModelsysError(
                f"the attempt that is under way has gone from {self.ledger.file}. Restore that file."
            )
        return found[0]

    def _looked(self, attempt: Confirmation, seeded: Seeded, verdicts: dict[str, Ruling]) -> Confirmation:
        results, first = (
            self._results(seeded),
            on_seeds(self.source, self.settings, attempt.opening.seeds[:2]),
        )
        if on_seeds(self.source, self.settings, ANY_SEEDS).frozen() != self.claims:
            raise ModelsysError("a file behind the claims was edited while they were being confirmed.")
        look = Look(
            id=attempt.opening.id,
            seeds=self.looks[len(attempt.looks)],
            time=now(),
            cpu_seconds=round(sum(each.cpu_seconds for each in results.values() if each), 1),
            inputs=_files_read(self._results(first)),
            verdicts=verdicts,
        )
        with self.ledger.locked():
            if len(self._read(look.id).looks) == len(
                attempt.looks
            ):  # Otherwise another driver has written it.
                self.ledger.append(look)
        self._copy_ledger()
        return self._read(look.id)

    def _copy_ledger(self) -> None:
        with self.store.backend.writing():
            self.store.backend.write(ledger_in_store(self.source.name), self.ledger.file.read_bytes())

    def _computed(self, seeded: Seeded, options: Options, attempt: Confirmation | None) -> Summary:
        """Trainings stand if only modelsys's own code has changed since, or what cannot be compared.

        Runs of no `attempt` are made only to compare inputs, and must not pass for the experiment's results.
        """
        about = (
            {
                "attempt": attempt.opening.id,
                "attempt_number": attempt.number,
                "confirms": self.source.stored_name,
            }
            if attempt
            else {}
        )
        experiments = [
            attrs.evolve(x, submission=attrs.evolve(x.submission, provenance=about)) for x in seeded.to_run()
        ]
        work = Work(experiments, self.store, keep_stale=True)
        results = self._results(seeded) if work.stale else {}
        for key, (experiment, stage) in seeded.stages().items() if work.stale else ():
            if key in work.stale and (result := results[key]):
                is_edited = any(
                    result.code.get(x, getattr(stage.code, x)) != getattr(stage.code, x)
                    for x in ("own", "patches")
                )
                if is_edited or _change_in(result, experiment.home):
                    raise ModelsysError(
                        f"a stored training behind the claims is out of date: {work.stale[key].reason}. If it is one "
                        "that `model.from` names, run its spec with --refresh. Then repeat this command."
                    )
        try:
            summary = execute(work, options)
        finally:
            for each in () if attempt else experiments:
                self.store.withdraw(each.submission.stored_name, work.id)
        self._copy_ledger()
        return summary

    def _evidence(self, seeded: Seeded) -> Evidence:
        views = {name: View(self.store.stages, each.submission) for name, each in seeded.experiments.items()}
        return Evidence(views[OWN], views.__getitem__)

    def _results(self, seeded: Seeded) -> dict[str, Result | None]:
        """Of the stages behind the claims."""
        reads = {key: keys for each in seeded.distinct() for key, keys in each.submission.reads.items()}
        resolver = Resolver(self.store.stages, reads)
        return {key: resolver.result(key) for key in seeded.stages()}

    def _changed_input(self, attempt: Confirmation, options: Options | None) -> str | None:
        """What the user's code read by itself is in no key, and shows only in the results."""
        if not any(stage.code.is_users for _, stage in self.test.stages().values()):
            return None
        count = self.looks[min(len(attempt.looks) - attempt.is_finished, len(self.looks) - 1)]
        seeded = on_seeds(self.source, self.settings, attempt.opening.seeds[:count])
        stages = seeded.stages()
        for key, result in self._results(seeded).items():
            if result and (change := _change_in(result, stages[key][0].home)):
                return change
        if not (attempt.looks and (recorded := attempt.looks[-1].inputs)):
            return None
        first = on_seeds(self.source, self.settings, attempt.opening.seeds[:2])
        if options and not all(
            self._results(first).values()
        ):  # This store lacks them, so only running them can tell.
            self._computed(first, options, None)
        is_same = not all((results := self._results(first)).values()) or _files_read(results) == recorded
        return None if is_same else "a file that its code reads is not as it was"

    def seconds_a_seed(self) -> float | None:
        """From the stored results of the spec's own seeds, if any has finished."""
        total = 0.0
        for experiment in on_seeds(self.source, self.settings, None).to_run():
            view, by_seed = View(self.store.stages, experiment.submission), dict[int, set[str]]()
            for run in range(experiment.size):
                by_seed.setdefault(view.submission.labels(run).get("seed", 0), set()).update(
                    view.submission.keys(run).values()
                )
            if not (done := [keys for keys in by_seed.values() if all(map(view.resolver.result, keys))]):
                return None
            results = filter(
                None, map(view.resolver.result, view.resolver.with_ancestors(set().union(*done)))
            )
            total += sum(each.cpu_seconds for each in results) / len(done)
        return total


def _change_in(result: Result, home: str) -> str | None:
    """A newer library is no change of the test."""
    record = result.observed()
    inputs = {name: was for name, was in record.get("inputs", {}).items() if not name.startswith("library:")}
    return first_change(record | {"inputs": inputs}, home, trusts_unseen=True)


def _files_read(results: dict[str, Result | None]) -> str:
    """By their contents alone, so that it is the same on another machine."""
    inputs = (
        each for result in results.values() if result for each in result.observed().get("inputs", {}).items()
    )
    contents = sorted({was for name, was in inputs if name.startswith("file:") and was != ABSENT})
    return digest(contents) if contents else ""


def confirmers(
    spec: Reference, scale: str, settings: Settings, store: Store, ledger: Path | None
) -> list[Confirmer]:
    """One for a spec. For a shipped study, one for each of its experiments that says how."""
    found = sources(spec, scale, settings)
    chosen = [each for each in found if each.data.get("confirm")] or found[:1]
    return [Confirmer(each, settings, store, Ledger(ledger or ledger_beside(each))) for each in chosen]
