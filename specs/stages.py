"""Stages: self-contained recipes, each under a key that names its result."""

from typing import Any

import attrs

from .compatibility import Outline
from .keys import Part, digest, fingerprint
from .runs import AnalysisSpec, RunSpec

Description = dict[str, Any]


@attrs.frozen(kw_only=True)
class Subject:
    """What an analysis is given of one run."""

    labels: dict[str, Any]  # On the axes that the analysis is `over`.
    seed: int
    task: Description | None
    model: str | None  # The key of the stage that made it.
    results: dict[str, str]  # Name -> key.
    stepped: list[str]  # The results to take at the step being measured.


@attrs.frozen(kw_only=True)
class Stage:
    """A training has `task` and perhaps `start`; an analysis has `subjects`."""

    key: str
    name: str
    seed: int
    component: Description
    task: Description | None = None  # With `model`: how to build the model that this stage leaves.
    model: Description | None = None
    start: tuple[str, int | None] | None = None
    subjects: list[Subject] = attrs.Factory(list)
    steps: tuple[int, ...] = ()  # A training's checkpoints, or an analysis's `at`.
    plugins: str = ""
    files: dict[str, str] = attrs.Factory(dict)

    @property
    def is_training(self) -> bool:
        return not self.subjects

    def reads(self) -> list[str]:
        keys = [self.start[0]] if self.start else []
        keys += [
            key for subject in self.subjects for key in (subject.model, *subject.results.values()) if key
        ]
        return list(dict.fromkeys(keys))

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Stage":
        subjects = [Subject(**subject) for subject in data["subjects"]]
        return attrs.evolve(cls(**data), subjects=subjects, steps=tuple(data["steps"]))


def training_stage(run: RunSpec) -> Stage:
    """Plug-in code is left out of its key: retraining after every edit is the user's call."""
    parts = (run.task, run.model, run.training)
    return Stage(
        key=digest(["training", run.seed, *(part and part.digest for part in parts), run.start]),
        name="training",
        seed=run.seed,
        component=run.training.description,
        task=run.task.description,
        model=run.model.description if run.model else None,
        start=run.start,
        steps=run.checkpoints(),
        plugins=fingerprint(*parts),
        files={path: content for part in parts if part for path, content in part.files.items()},
    )


@attrs.frozen
class Member:
    """A run as far as it is planned."""

    run: RunSpec
    outlines: dict[str, Outline]
    keys: dict[str, str]


def analysis_stage(name: str, members: list[tuple[dict[str, Any], Member]]) -> Stage:
    """One analysis of one run, or of several, each with its labels on the axes that it is `over`."""
    first = members[0][1]
    spec, outline = first.run.analyses[name], first.outlines[name]
    subjects, identities = [], []
    parts: list[Part[Any] | None] = [spec.part, outline.model]
    for labels, member in members:
        own: AnalysisSpec = member.run.analyses[name]
        analysis = own.part.component
        task = own.task if analysis.needs_task else None
        subject = Subject(
            labels=labels,
            seed=member.run.seed,
            task=task.description if task else None,
            model=member.keys[own.options.model] if analysis.needs_model else None,
            results={reading.stage: member.keys[reading.stage] for reading in own.readings},
            stepped=[r.stage for r in own.readings if member.outlines[r.stage].steps and not r.over_steps],
        )
        read = [member.keys[reading.stage] for reading in own.readings]
        subjects.append(subject)
        identities.append([labels, subject.seed, task and task.digest, subject.model, read])
        parts += [task, member.outlines[own.options.model].model if subject.model else None]
    plugins = fingerprint(*parts)
    return Stage(
        key=digest(["analysis", spec.part.digest, outline.steps, identities, plugins]),
        name=name,
        seed=first.run.seed,
        component=spec.part.description,
        task=first.run.task.description if outline.model else None,
        model=outline.model.description if outline.model else None,
        subjects=subjects,
        steps=outline.steps or (),
        plugins=plugins,
        files={path: content for part in parts if part for path, content in part.files.items()},
    )
