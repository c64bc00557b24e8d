"""Stages: self-contained recipes, each under a key that names its result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self, cast

import attrs

from ..storage.records import RECORDS
from ..storage.stages import bare_key, variant_key
from ..storage.submission import STEP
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
    maker: str | None  # The key of the stage that made its model.
    results: dict[str, str]  # Name -> key.
    stepped: list[str]  # The results to take at the step being measured.
    pretrained: Description | None = None  # In place of `maker`, for a result that many runs share.
    under: list[Description] = attrs.Factory(list)  # Interventions.
    step: int | None = None  # Its checkpoint, in a group of checkpoints.


@attrs.frozen(kw_only=True)
class Stage(ABC):
    key: str
    name: str
    seed: int
    component: Description
    task: Description | None = None  # With `architecture`: how to build the model that this stage leaves.
    architecture: Description | None = None
    code: Fingerprints = Fingerprints()
    snapshots: tuple[str, ...] = ()  # Plug-ins; later ones prevail.
    files: dict[str, str] = attrs.Factory(dict)

    @abstractmethod
    def reads(self) -> list[str]:
        """The keys of the stages that have to finish first."""

    def relocated(self, moved: Mapping[str, str]) -> Self:
        """With other paths for its input files."""
        if not (moved and self.files):
            return self
        return cast(Self, stage_from_json(_relocated(self.to_json(), moved)))

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self)


@attrs.frozen(kw_only=True)
class TrainingStage(Stage):
    task: Description
    start: tuple[str, int | None] | None = None  # The key, and any checkpoint, that `model.from` names.
    checkpoints: tuple[int, ...] = ()
    updates: int = 0
    first_batch: int = 0  # The batches before this one are those that `start` was trained on.
    setup: str = ""  # A digest of all that is in the key but the training component.

    def reads(self) -> list[str]:
        return [self.start[0]] if self.start else []


@attrs.frozen(kw_only=True)
class AnalysisStage(Stage):
    subjects: list[Subject]
    at: tuple[int, ...] = ()
    setup: str = ""  # A digest of all that is in the key but the stages that it reads.

    def makers(self) -> list[str]:
        return [subject.maker for subject in self.subjects if subject.maker]

    def reads(self) -> list[str]:
        keys = (key for subject in self.subjects for key in (subject.maker, *subject.results.values()))
        return list(dict.fromkeys(filter(None, keys)))


def stage_from_json(data: dict[str, Any]) -> Stage:
    return (
        RECORDS.structure(data, AnalysisStage)
        if "subjects" in data
        else RECORDS.structure(data, TrainingStage)
    )


RECORDS.register_structure_hook_func(lambda cls: cls is Stage, lambda data, _: stage_from_json(data))


def _relocated(data: Any, moved: Mapping[str, str]) -> Any:
    if isinstance(data, dict):
        return {moved.get(key, key): _relocated(each, moved) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [_relocated(each, moved) for each in data]
    return moved.get(data, data) if isinstance(data, str) else data


def training_key(seed: int, parts: Sequence[Part[Any] | None], start: tuple[str, int | None] | None) -> str:
    """`parts` are task, model and training. Their code is left out: retraining after an edit is the user's call."""
    return digest(["training", seed, *(part and part.digest for part in parts), start])


def training_stage(run: RunSpec) -> TrainingStage:
    parts = (run.task, run.model, run.training)
    start = (run.start.key, run.start.step) if run.start else None
    return TrainingStage(
        key=training_key(run.seed, parts, start),
        name="training",
        seed=run.seed,
        component=run.training.description,
        task=run.task.description,
        architecture=run.model.description if run.model else None,
        start=start,
        updates=run.training.component.last_step(),
        first_batch=run.start.batches_seen(run.seed, run.task.component.type_name) if run.start else 0,
        checkpoints=run.checkpoints(),
        setup=training_key(run.seed, parts[:2], start),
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


def _default_site(member: Member, spec: AnalysisSpec) -> list[str]:
    keyed_site, source = getattr(spec.part.component, "keyed_site", None), member.outlines[spec.options.model]
    return [site] if keyed_site and source.model and (site := keyed_site(source.model.component)) else []


def analysis_stage(name: str, members: list[tuple[dict[str, Any], Member]]) -> AnalysisStage:
    """One analysis of one run, or of several, each with its labels on the axes that it is `over`."""
    first = members[0][1]
    spec, outline = first.run.analyses[name], first.outlines[name]
    subjects, identities, setups = [], [], []
    parts: list[Part[Any] | None] = [spec.part, outline.model]
    for labels, member in members:
        own: AnalysisSpec = member.run.analyses[name]
        analysis = own.part.component
        task = own.task if own.needs_task else None
        is_plain = own.options.model == "training" and not (outline.steps or own.under or own.is_over_steps)
        is_shared = analysis.is_of_model_alone and is_plain
        pretrained = member.run.untouched_model() if is_shared else None
        subject = Subject(
            labels=labels,
            seed=0 if pretrained else member.run.seed,
            task=task.description if task else None,
            maker=member.keys[own.options.model] if analysis.needs_model and not pretrained else None,
            pretrained=pretrained.description if pretrained else None,
            under=[part.description for part in own.under],
            results={reading.stage: member.keys[reading.stage] for reading in own.readings},
            stepped=[r.stage for r in own.readings if member.outlines[r.stage].steps and not r.over_steps],
            step=labels[STEP] if own.is_over_steps else None,
        )
        read = [bare_key(member.keys[reading.stage]) for reading in own.readings]
        subjects.append(subject)
        model = pretrained.digest if pretrained else subject.maker and bare_key(subject.maker)
        identity = [labels, subject.seed, task and task.digest, model, read, *_default_site(member, own)]
        identities.append(
            [*identity, {"under": [part.digest for part in own.under]}] if own.under else identity
        )
        setups.append([*identity[:3], pretrained and model, *identities[-1][5:]])
        parts += [*own.under, task, member.outlines[own.options.model].model if model else None]
    code = code_behind(*parts)
    key = digest(["analysis", spec.part.digest, outline.steps, identities, code.defining])
    return AnalysisStage(
        key=key if code.own == code.defining else variant_key(key, code.own),
        name=name,
        seed=first.run.seed,
        component=spec.part.description,
        task=first.run.task.description if outline.model else None,
        architecture=outline.model.description if outline.model else None,
        subjects=subjects,
        at=outline.steps or (),
        setup=digest([spec.part.digest, outline.steps, setups, outline.model and outline.model.digest]),
        code=code,
        snapshots=first.run.snapshots,
        files={path: content for part in parts if part for path, content in part.files.items()},
    )
