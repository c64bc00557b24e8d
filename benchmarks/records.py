"""Verdicts that outlive their store, so that the pages can be brought up to date one experiment at a time."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import attrs
import cattrs
from harness import hardware

from modelsys.analyses.claims import Verdict
from modelsys.analyses.findings import Findings
from modelsys.analyses.measurement import Measurement
from modelsys.engine.answers import current_findings
from modelsys.specs.experiment import Experiment, load_experiment
from modelsys.specs.inputs import digest
from modelsys.specs.problems import Problems
from modelsys.specs.questions import Questions, read_questions
from modelsys.specs.source import Source, from_file, scales_of, shipped
from modelsys.specs.sweep import Sweep
from modelsys.storage.store import Store

WORDING = ("says", "statement", "paper", "known_gap")  # What a claim may change without being judged again.


@attrs.frozen(kw_only=True)
class Ruling:
    """A verdict, as the pages print it."""

    test: str  # A digest of the claim's statistics and limits, and of the other specs that it pools.
    verdict: str
    value: str
    control: str = ""
    seeds: int
    seeds_to_run: int = 0  # Of those that the spec asks for.
    doubt: str = ""  # Empty if the verdict is firm.
    value_misses: bool = False
    value_misses_firmly: bool = False
    objection: str = ""
    by_seed: str = ""  # Given if the value misses its limit, on all seeds together or on one alone.


@attrs.frozen(kw_only=True)
class Cost:
    done: int
    runs: int
    cpu_minutes: float
    hardware: str


@attrs.frozen(kw_only=True)
class Record:
    """One experiment at one scale."""

    recipe: str  # A digest of the spec without its claims, figures and description.
    cost: Cost
    rulings: dict[str, Ruling]


def questions_of(source: Source) -> Questions:
    problems = Problems(source.stored_name)
    questions = read_questions(source.data, problems)
    problems.raise_any()
    return questions


def recipe_of(source: Source) -> str:
    return digest(source.data.without("description", "claims", "figures"))[:12]


def tests_of(source: Source, settings: Sequence[str]) -> dict[str, str]:
    def test(name: str, alone: Questions) -> str:
        pooled = map(recipe_of, alone.siblings(source, settings).values())
        return digest([source.data["claims"][name].without(*WORDING), *pooled])[:12]

    return {
        name: test(name, Questions({name: claim}, {})) for name, claim in questions_of(source).claims.items()
    }


def _measured(measurement: Measurement | None) -> str:
    if measurement is None:
        return ""
    interval = measurement.interval()
    return f"{measurement.value:.3g}" + (f" ({interval})" if interval else "")


def _ruling(verdict: Verdict, test: str, seeds_to_run: int) -> Ruling:
    """With seeds still to run nothing is firm, or one could stop at whichever number of seeds suits."""
    value, expect = verdict.value, verdict.claim.expect
    doubt = "" if verdict.is_firm() else "; ".join(filter(None, [verdict.firmness, verdict.passing_seeds]))
    return Ruling(
        test=test,
        verdict=verdict.verdict,
        value=_measured(value),
        control=_measured(verdict.control),
        seeds=value.seed_count,
        seeds_to_run=seeds_to_run,
        doubt="not firm: some seeds have not been run" if seeds_to_run else doubt,
        value_misses=not expect.holds(value.value),
        value_misses_firmly=not seeds_to_run and expect.decides(value.interval()) is False,
        objection=verdict.notes[0] if verdict.verdict == "fails" else "",
        by_seed="" if all(map(expect.holds, [value.value, *value.by_seed.values()])) else value.seeds(),
    )


def _cost(findings: Findings, experiment: Experiment) -> Cost:
    states = list(map(findings.view.state, range(len(experiment.resources))))
    seconds = sum(each.cpu_seconds for each in map(findings.view.resolver.result, experiment.stages) if each)
    return Cost(
        done=states.count("done"), runs=len(states), cpu_minutes=round(seconds / 60, 1), hardware=hardware()
    )


class Records:
    """A file of records, for the shipped specs under some `settings`."""

    def __init__(self, file: Path, settings: Sequence[str] = ()) -> None:
        self.file, self.settings = file, settings
        written = json.loads(file.read_text()) if file.exists() else {}
        self.records = cattrs.structure(written, dict[str, Record])
        self._forget_outdated()

    def _forget_outdated(self) -> None:
        """Keep only what was measured with the recipes, statistics and limits that the specs have now."""
        current = {}
        for key, record in self.records.items():
            name, _, scale = key.partition("@")
            if name in shipped() and scale in scales_of(shipped()[name]):
                source = from_file(shipped()[name], scale, self.settings)
                tests = tests_of(source, self.settings)
                rulings = {claim: r for claim, r in record.rulings.items() if r.test == tests.get(claim)}
                if record.recipe == recipe_of(source):
                    current[key] = attrs.evolve(record, rulings=rulings)
        self.records = current

    def of(self, name: str) -> dict[str, Record]:
        scales = scales_of(shipped()[name])
        return {scale: self.records[key] for scale in scales if (key := f"{name}@{scale}") in self.records}

    def judge(self, store: Store, name: str, scale: str) -> Findings | None:
        """Record each claim on as many of the first seeds as the store has, unless its record rests on more.

        Gives the findings on which every claim of a statement now stands, if there are such.
        """
        source = from_file(shipped()[name], scale, self.settings)
        experiment, tests = load_experiment(source), tests_of(source, self.settings)
        whole = current_findings(store, experiment, self.settings, False)
        if not (cost := _cost(whole, experiment)).done:
            return None
        old = self.records.get(f"{name}@{scale}")
        rulings, behind_statements = dict(old.rulings) if old else {}, None
        stated = {key for key, claim in whole.claims.items() if claim.statement} or set(whole.claims)
        for seeds_to_run, findings in enumerate(chain([whole], self._on_fewer_seeds(store, name, source))):
            judged = {
                each.name: _ruling(each, tests[each.name], seeds_to_run)
                for each in findings.verdicts()
                if each.verdict != "untested"
                and (each.name not in rulings or seeds_to_run <= rulings[each.name].seeds_to_run)
            }
            rulings |= judged
            if behind_statements is None and stated <= set(judged):
                behind_statements = findings
            if all(key in rulings and rulings[key].seeds_to_run <= seeds_to_run for key in tests):
                break
        if old and old.cost.done > cost.done:
            cost = old.cost
        self.records[f"{name}@{scale}"] = Record(recipe=recipe_of(source), cost=cost, rulings=rulings)
        return behind_statements

    def _on_fewer_seeds(self, store: Store, name: str, source: Source) -> Iterator[Findings]:
        """Without the last seed, then without the last two, and so on."""
        seeds = next(axis.labels for axis in Sweep(source.data).axes if axis.name == "seed")
        for count in reversed(range(1, len(seeds))):
            settings = [*self.settings, f"sweep.seed={seeds[:count]}"]
            fewer = load_experiment(from_file(shipped()[name], source.scale, settings))
            yield current_findings(store, fewer, settings, False)

    def save(self) -> None:
        plain = cattrs.Converter(omit_if_default=True).unstructure(dict(sorted(self.records.items())))
        self.file.write_text(json.dumps(plain, indent=1, ensure_ascii=False) + "\n")
