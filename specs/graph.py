"""The graph of stages over a whole sweep: each run's keys, and the axes that each stage has."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

import attrs

from ..analyses.base import GroupAnalysis
from ..errors import suggest
from ..registry.component import Invalid
from ..storage.submission import RESERVED, STEP, Position, StageColumn
from .problems import Block, Problems
from .stages import Member, Stage, analysis_stage, training_stage
from .structure import locate_error
from .sweep import Sweep, name_clash


@attrs.define
class Graph:
    sweep: Sweep
    positions: list[Position]
    members: list[Member]
    data: Block
    problems: Problems
    stages: dict[str, Stage] = attrs.Factory(dict)  # By key, each after those that it reads.
    columns: dict[str, StageColumn] = attrs.Factory(dict)

    def build(self) -> None:
        for member in self.members:
            self._add(member, training_stage(member.run))
        self._add_column("training", self._axes_touching({"seed", "task", "model", "training"}))
        for name in self._analysis_order():
            self._add_analysis(name)

    def _add(self, member: Member, stage: Stage) -> None:
        self.stages.setdefault(stage.key, stage)
        member.keys[stage.name] = stage.key

    def _analysis_order(self) -> list[str]:
        sources: dict[str, dict[str, None]] = {}
        for member in self.members:
            for name, spec in member.run.analyses.items():
                sources.setdefault(name, {}).update(dict.fromkeys(spec.sources()))
        try:
            return [name for name in TopologicalSorter(sources).static_order() if name != "training"]
        except CycleError as error:
            cycle = " -> ".join(error.args[1])
            self.problems.add(self.data, ("analyses",), f"across the cases, stages read in a cycle: {cycle}")
            return []

    def _axes_touching(self, blocks: set[str]) -> set[str]:
        def touches(path: str) -> bool:
            return any(f"{path}.".startswith(f"{block}.") or block.startswith(f"{path}.") for block in blocks)

        return {name for name in self.sweep.by_name if any(map(touches, self.sweep.paths(name)))}

    def _add_analysis(self, name: str) -> None:
        having = [run for run, member in enumerate(self.members) if name in member.run.analyses]
        specs = dict.fromkeys(self.members[run].run.analyses[name] for run in having)
        blocks = {"seed", *(f"analyses.{spec.added_for or name}" for spec in specs)}
        blocks |= {"task" for spec in specs if spec.needs_task}
        blocks |= {"training" for spec in specs if spec.options.at == "checkpoints" or spec.is_over_steps}
        axes = self._axes_touching(blocks)
        axes.update(axis for spec in specs for source in spec.sources() for axis in self.columns[source].axes)
        overs = {(spec.over_axes, spec.is_over_steps) for spec in specs}
        pooled = {axis for spec in specs for source in spec.sources() for axis in self.columns[source].over}
        if overs == {((), False)}:
            for run in having:
                self._add(self.members[run], analysis_stage(name, [({}, self.members[run])]))
        else:
            over = self._checked_over(name, overs, axes)
            axes -= over
            pooled |= over
            self._add_groups(name, having, over, axes)
        run_dims = {dim for spec in specs for dim in getattr(spec.part.component, "run_dims", ())}
        self._add_column(name, axes, pooled, sorted(run_dims))

    def _checked_over(self, name: str, overs: set[tuple[tuple[str, ...], bool]], axes: set[str]) -> set[str]:
        path = ("analyses", name, "over")
        if len(overs) > 1:
            self.problems.add(self.data, path, "`over` must be the same in every run")
        for axis in {axis for over, _ in overs for axis in over} - axes:
            self.problems.add(
                self.data,
                path,
                f"no axis '{axis}' affects this stage. {suggest(axis, sorted({*axes, STEP}))}",
            )
        self.problems.raise_any()
        return {inner for axis in overs.pop()[0] for inner in self.sweep.inside(axis)} & axes

    def _add_groups(self, name: str, having: list[int], over: set[str], kept: set[str]) -> None:
        axes = self.sweep.axes
        groups: dict[Position, dict[Position, list[Member]]] = {}
        for run in having:
            at = dict(zip(self.sweep.by_name, self.positions[run], strict=True))
            outer = tuple(at[axis.name] for axis in axes if axis.name in kept)
            inner = tuple(at[axis.name] for axis in axes if axis.name in over)
            groups.setdefault(outer, {}).setdefault(inner, []).append(self.members[run])
        compared = [axis for axis in axes if axis.name in over]
        for group in groups.values():
            labelled: list[tuple[dict[str, Any], Member]] = [
                (
                    {a.name: None if i is None else a.labels[i] for a, i in zip(compared, at, strict=True)}
                    | step,
                    twins[0],
                )
                for at, twins in group.items()
                for step in [{STEP: each} for each in twins[0].outlines[name].compared_steps] or [{}]
            ]
            if len({(m.run.analyses[name].part.digest, m.outlines[name].steps) for _, m in labelled}) > 1:
                message = "its parameters and steps cannot vary along the axes that it is `over`"
                self.problems.add(self.data, ("analyses", name), message)
            self._check_group(name, labelled)
            stage = analysis_stage(name, labelled)
            for member in (member for twins in group.values() for member in twins):
                self._add(member, stage)

    def _check_group(self, name: str, labelled: list[tuple[dict[str, Any], Member]]) -> None:
        analysis = cast(GroupAnalysis, labelled[0][1].run.analyses[name].part.component)
        try:
            analysis.check_group([labels for labels, _ in labelled])
        except Invalid as error:
            self.problems.add(self.data, *locate_error(error, ("analyses", name)))

    def _deciding_axes(self, keys: list[str | None], known: set[str]) -> set[str]:
        """`known`, with any other axis that changes the keys, as one does that `model.from` follows."""

        def decide(axes: set[str]) -> bool:
            numbers = [number for number, name in enumerate(self.sweep.by_name) if name in axes]
            seen: dict[Position, str] = {}
            return all(
                seen.setdefault(tuple([position[number] for number in numbers]), key) == key
                for position, key in zip(self.positions, keys, strict=True)
                if key
            )

        axes = set(self.sweep.by_name)
        for name in self.sweep.by_name:
            if name not in known and decide(axes - {name}):
                axes.remove(name)
        return axes

    def _add_column(
        self, name: str, axes: set[str], pooled: Collection[str] = (), run_dims: Sequence[str] = ()
    ) -> None:
        keys = [member.keys.get(name) for member in self.members]
        axes = self._deciding_axes(keys, axes)
        path = ("analyses", name) if name != "training" else ("training",)
        variables: dict[str, dict[str, Any]] = {}
        outlines = {id(member.outlines): member.outlines.get(name) for member in self.members}
        for outline in filter(None, outlines.values()):
            for key, variable in outline.variables.items():
                declared = {
                    "long_name": variable.long_name,
                    "dims": list(variable.dims),
                    "units": variable.units,
                } | {flag: True for flag in ("is_fixed", "is_arbitrary") if getattr(variable, flag)}
                if variables.setdefault(key, declared)["dims"] != declared["dims"]:
                    message = (
                        f"'{key}' has other dimensions in some runs; give those cases a stage of their own"
                    )
                    self.problems.add(self.data, path, message)
        used = {word for key, declared in variables.items() for word in (key, *declared["dims"])}
        for word in used.intersection(RESERVED):
            self.problems.add(self.data, path, f"the store uses the name '{word}', so no result may")
        for axis in used & self.sweep.by_name.keys():
            self.problems.found[name_clash(self.sweep.by_name[axis][0], name)] = None
        self.columns[name] = StageColumn(
            axes=[axis for axis in self.sweep.by_name if axis in axes],
            variables=variables,
            keys=keys,
            over=[axis for axis in self.sweep.by_name if axis in pooled and axis not in axes],
            run_dims=list(run_dims),
            steps=sorted({step for each in outlines.values() if each for step in each.compared_steps}),
        )
