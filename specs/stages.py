"""Stages: self-contained recipes, each under a key that names its result."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ..storage.shelf import bare_key, variant_key
from .code.origins import Fingerprints
from .compatibility import Outline
from .inputs import digest
from .keys import Part, code_behind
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
    updates: int = 0
    first_batch: int = 0  # The batches before this one are those that `start` was trained on.
    code: Fingerprints = Fingerprints()
    snapshots: tuple[str, ...] = ()  # The plug-ins to put in force, by id. Later ones prevail.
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

    def relocated(self, moved: Mapping[str, str]) -> "Stage":
        """With other paths for its input files."""
        return Stage.from_json(_relocated(self.to_json(), moved)) if moved and self.files else self

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Stage":
        subjects = [Subject(**subject) for subject in data["subjects"]]
        fields = {"code": {"defining": data.get("plugins", "")}, **data}  # Format 1 has `plugins` alone.
        fields.pop("plugins", None)
        stage = cls(**fields)
        return attrs.evolve(
            stage,
            subjects=subjects,
            steps=tuple(stage.steps),
            code=Fingerprints(**fields["code"]),
            snapshots=tuple(stage.snapshots),
        )


def _relocated(data: Any, moved: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {moved.get(key, key): _relocated(each, moved) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [_relocated(each, moved) for each in data]
    return moved.get(data, data) if isinstance(data, str) else data


def training_key(seed: int, parts: Sequence[Part[Any] | None], start: tuple[str, int | None] | None) -> str:
    """`parts` are task, model and training. Their code is left out: retraining after an edit is the user's call."""
    return digest(["training", seed, *(part and part.digest for part in parts), start])


def training_stage(run: RunSpec) -> Stage:
    parts = (run.task, run.model, run.training)
    start = (run.start.key, run.start.step) if run.start else None
    return Stage(
        key=training_key(run.seed, parts, start),
        name="training",
        seed=run.seed,
        component=run.training.description,
        task=run.task.description,
        model=run.model.description if run.model else None,
        start=start,
        updates=run.training.component.last_step(),
        first_batch=run.start.batches_seen(run.seed, run.task.component.type_name) if run.start else 0,
        steps=run.checkpoints(),
        code=code_behind(*parts),
        snapshots=run.snapshots,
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
        read = [bare_key(member.keys[reading.stage]) for reading in own.readings]
        subjects.append(subject)
        identities.append(
            [labels, subject.seed, task and task.digest, subject.model and bare_key(subject.model), read]
        )
        parts += [task, member.outlines[own.options.model].model if subject.model else None]
    code = code_behind(*parts)
    key = digest(["analysis", spec.part.digest, outline.steps, identities, code.defining])
    return Stage(
        key=key if code.own == code.defining else variant_key(key, code.own),
        name=name,
        seed=first.run.seed,
        component=spec.part.description,
        task=first.run.task.description if outline.model else None,
        model=outline.model.description if outline.model else None,
        subjects=subjects,
        steps=outline.steps or (),
        code=code,
        snapshots=first.run.snapshots,
        files={path: content for part in parts if part for path, content in part.files.items()},
    )
