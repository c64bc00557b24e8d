"""The test that a confirmation freezes: its claims, and all that stands behind them but the seeds."""

from collections.abc import Collection, Iterator, Sequence

import attrs

from ..analyses.claims import Claim
from ..analyses.evidence import Query
from ..analyses.ledger import FrozenClaim
from ..errors import ModelsysError
from ..storage.selection import Selection, select, sweep_names
from ..storage.view import split_result
from .experiment import Experiment, load_experiment
from .inputs import digest
from .keys import identity, walk
from .questions import Questions
from .seeds import reseeded
from .source import Settings, Source
from .stages import Stage

OWN = ""  # In place of a pooled spec's name.
WORDING = {
    "says": "",
    "paper": None,
    "known_gap": None,
}  # What a claim may change and still be the same test.
ANY_SEEDS = (0, 1)  # Those on which keys are taken. Some analyses compare two.


@attrs.frozen
class Seeded:
    """A spec, and those that its claims pool, on one set of seeds."""

    questions: Questions
    experiments: dict[str, Experiment]  # By the names that the claims give them.

    def distinct(self) -> list[Experiment]:
        """The spec's own comes last."""
        return list({each.source.stored_name: each for each in self.experiments.values()}.values())

    def to_run(self) -> list[Experiment]:
        """If only some claims are to be confirmed, only the runs and stages behind those."""
        if not (self.questions.confirm and self.questions.confirm.claims):
            return self.distinct()
        keys = self.stages().keys()
        return [_narrowed(each, keys) for each in self.distinct()]

    def _selections(self, claim: Claim) -> Iterator[tuple[Experiment, Selection]]:
        for query in (each for each in walk(claim) if isinstance(each, Query)):
            if "seed" in query.where:
                raise ModelsysError(
                    "a claim that chooses a `seed` cannot be confirmed, since the seeds are drawn"
                )
            for experiment in (
                self.experiments[name] for name in query.experiments or claim.experiments or [OWN]
            ):
                submission = experiment.submission
                on_axes = {name: x for name, x in query.where.items() if name in sweep_names(submission)}
                for of, where in [
                    (query.of, query.where),
                    *([(query.only.of, on_axes)] if query.only else []),
                ]:
                    stage, variable = split_result(of)
                    yield experiment, select(submission, stage, [variable], where)

    def stages(self) -> dict[str, tuple[Experiment, Stage]]:
        """Those behind the claims, by key."""
        selections = (each for claim in self.questions.claims.values() for each in self._selections(claim))
        return {
            stage.key: (experiment, stage)
            for experiment, selection in selections
            for stage in _behind(experiment, list(selection.keys.values()))
        }

    def frozen(self) -> dict[str, FrozenClaim]:
        """Keys hold parameters, versions and input files. modelsys's own code is left out, and the user's is not."""

        def test(claim: Claim) -> str:
            recipes = [
                [
                    sorted(
                        map(
                            digest,
                            zip(selection.keys.values(), *selection.run_labels().values(), strict=True),
                        )
                    ),
                    sorted(
                        {
                            x.code.own + x.code.patches
                            for x in _behind(experiment, list(selection.keys.values()))
                        }
                    ),
                ]
                for experiment, selection in self._selections(claim)
            ]
            return digest([identity(attrs.evolve(claim, **WORDING)), recipes])  # type: ignore[misc]

        return {
            name: FrozenClaim(
                test=test(claim),
                statement=claim.statement,
                expect=claim.expect.limits(),
                expect_control=claim.expect_control.limits() if claim.expect_control else None,
            )
            for name, claim in self.questions.claims.items()
        }


def _narrowed(experiment: Experiment, keys: Collection[str]) -> Experiment:
    whole = experiment.submission
    runs = [run for run in range(experiment.size) if any(key in keys for key in whole.keys(run).values())]
    columns = {
        name: attrs.evolve(
            column,
            keys=[
                key if key in keys or name == "training" else None
                for key in (column.keys[run] for run in runs)
            ],
        )
        for name, column in whole.stages.items()
    }
    columns = {name: column for name, column in columns.items() if any(column.keys) or name == "training"}
    used = {
        each.key for each in _behind(experiment, [key for x in columns.values() for key in x.keys if key])
    }
    submission = attrs.evolve(
        whole,
        positions=[whole.positions[run] for run in runs],
        stages=columns,
        reads={key: reads for key, reads in whole.reads.items() if key in used},
        varying={path: [values[run] for run in runs] for path, values in whole.varying.items()},
    )
    stages = {key: stage for key, stage in experiment.stages.items() if key in used}
    resources = [experiment.resources[run] for run in runs]
    return attrs.evolve(experiment, submission=submission, stages=stages, resources=resources)


def _behind(experiment: Experiment, keys: list[str]) -> list[Stage]:
    found: dict[str, Stage] = {}
    while keys:
        key = keys.pop()
        found[key] = experiment.stages[key]
        keys += [each for each in found[key].reads() if each not in found]
    return list(found.values())


def on_seeds(source: Source, settings: Settings, seeds: Sequence[int] | None) -> Seeded:
    """With None, on those that the specs name themselves."""

    def loaded(each: Source) -> Experiment:
        if each.data.get("search"):
            raise ModelsysError(
                f"{each.name} is a search. Confirm the spec that `modelsys best` writes of it."
            )
        return load_experiment(each if seeds is None else reseeded(each, seeds))

    questions = (own := loaded(source)).questions.to_confirm()
    pooled = {name: loaded(each) for name, each in questions.siblings(source, settings).items()}
    return Seeded(questions, pooled | {OWN: own})
