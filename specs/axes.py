"""Reading a `sweep` block into axes."""

import math
from typing import Any

import attrs

from ..errors import suggest
from ..storage.labels import text
from .document import MAX_DEPTH
from .merge import VALUE_FORMS, Assignment, present
from .problems import Block, KeyPath, Place, Problem, SpecError
from .source import RUN_KEYS
from .values import Fault, RandomValues, spaced

MAX_RUNS = 200_000
FORMS = {**dict.fromkeys(VALUE_FORMS, ("path",)), "zip": (), "random": ("samples", "seed"), "cases": ()}


@attrs.frozen
class Case:
    overrides: Block
    axes: list["WrittenAxis"]


@attrs.frozen(kw_only=True, eq=False)
class WrittenAxis:
    """Either `columns`, the values that each label gives to some paths, or one case for each label."""

    name: str
    labels: list[Any]
    where: KeyPath
    place: Place
    columns: dict[str, list[Any]] = attrs.Factory(dict)
    cases: list[Case] = attrs.Factory(list)
    shows_columns: bool = False

    def size(self) -> int:
        return sum(count_runs(case.axes) for case in self.cases) or len(self.labels)

    def assignments(self, index: int) -> list[Assignment]:
        return [
            Assignment(tuple(path.split(".")), values[index], self.place)
            for path, values in self.columns.items()
        ]

    def problem(self, message: str) -> Problem:
        return Problem(self.place, self.where, message)


def count_runs(axes: list[WrittenAxis]) -> int:
    return math.prod(axis.size() for axis in axes)


class _TooLarge(SpecError):
    """Ends the reading at once, before more values are made."""


def read_axes(data: Block, where: KeyPath = ()) -> list[WrittenAxis]:
    """The axes under the `sweep` key of a spec, or of a case."""
    where = (*where, "sweep")
    if not isinstance(data.get("sweep"), Block | None):
        raise SpecError([Problem(data.places["sweep"], where, "expected axes, such as {seed: [0, 1, 2]}")])
    axes: list[WrittenAxis] = []
    problems, runs = [], 1
    sweep = present(data.get("sweep"))
    for key, written in sweep.items():
        reader = _AxisReader(key, (*where, key), sweep.places[key])
        try:
            axes.append(reader.read(written))
            runs = reader.within_limit(runs * axes[-1].size())
        except Fault as fault:
            problems.append(Problem(reader.place, reader.where, str(fault)))
        except _TooLarge:
            raise
        except SpecError as error:
            problems += error.problems
    if problems:
        raise SpecError(problems)
    return axes


@attrs.frozen
class _AxisReader:
    key: str
    where: KeyPath
    place: Place

    def within_limit(self, runs: int) -> int:
        if runs > MAX_RUNS:
            message = f"the sweep has at least {runs:,} runs, and the limit is {MAX_RUNS:,}. Split it up."
            raise _TooLarge([Problem(self.place, self.where, message)])
        return runs

    def read(self, written: Any) -> WrittenAxis:
        if isinstance(written, list):
            written = Block({"values": written})
        if not isinstance(written, Block):
            raise Fault(
                f"an axis is a list, such as [{text(written)}], or a mapping with one of {', '.join(FORMS)}"
            )
        forms = [key for key in written if key in FORMS]
        if len(forms) != 1:
            raise Fault(f"an axis takes exactly one form. {suggest(next(iter(written), ''), FORMS)}")
        form = forms[0]
        for key in written.keys() - {form, *FORMS[form]}:
            raise Fault(f"unknown key '{key}'. {suggest(key, [form, *FORMS[form]])}")
        if form == "cases":
            return self._cases(written["cases"])
        if form in VALUE_FORMS:
            values = self._values(form, written[form])
            if len({text(comparable(value)) for value in values}) < len(values):
                raise Fault("a value is listed twice; remove the repeat")
            return self._axis(values, columns={checked_path(written.get("path", self.key)): values})
        if not (paths := present(written[form])):
            raise Fault(f"{form} takes a mapping from each path to its values")
        if form == "zip":
            columns = {checked_path(path): self._zipped(values) for path, values in paths.items()}
            if len(lengths := {len(values) for values in columns.values()}) > 1:
                raise Fault(f"zipped lists must have one length, not {sorted(lengths)}")
        else:
            columns = {checked_path(path): self._draws(path, form, written) for path, form in paths.items()}
        return self._axis(list(range(len(next(iter(columns.values()))))), columns=columns, shows_columns=True)

    def _axis(self, labels: list[Any], **content: Any) -> WrittenAxis:
        name = self.key.rpartition(".")[2]
        if not name.isidentifier():
            raise Fault(
                f"'{name}' cannot name a dimension. Name the axis: NAME: {{path: ..., values: [...]}}"
            )
        return WrittenAxis(name=name, labels=labels, where=self.where, place=self.place, **content)

    def _cases(self, written: Any) -> WrittenAxis:
        if not (named := present(written)):
            raise Fault("cases takes a mapping from each label to its overrides; {} changes nothing")
        cases, runs = [], 0
        for label, body in named.items():
            if not isinstance(body, Block):
                raise Fault(f"the case '{label}' must be a mapping of overrides, such as {{model.units: 64}}")
            for path in body.without("sweep"):
                checked_path(path)
            cases.append(Case(body.without("sweep"), read_axes(body, (*self.where, "cases", label))))
            runs = self.within_limit(runs + count_runs(cases[-1].axes))
        return self._axis(list(named), cases=cases)

    def _zipped(self, written: Any) -> list[Any]:
        if isinstance(written, Block) and len(written) == 1 and written.keys() <= {*VALUE_FORMS}:
            return self._values(*next(iter(written.items())))
        return self._values("values", written)

    def _values(self, form: str, given: Any) -> list[Any]:
        if not isinstance(given, list) or not given:
            raise Fault(f"{form} takes a list that is not empty")
        return given if form == "values" else spaced(form, given, self.within_limit)

    def _draws(self, path: str, form: Any, written: Block) -> list[Any]:
        samples, seed = written.get("samples"), written.get("seed", 0)
        if type(samples) is not int or samples < 1 or type(seed) is not int:
            raise Fault("random needs `samples`, a positive whole number; its `seed` is a whole number too")
        drawn = RandomValues.read(path, form)
        return [drawn.draw(seed, path, number) for number in range(self.within_limit(samples))]


def checked_path(path: Any) -> str:
    head = str(path).split(".")[0]
    if str(path).count(".") > MAX_DEPTH:
        raise Fault(f"a path may have {MAX_DEPTH} levels")
    if not isinstance(path, str) or head not in RUN_KEYS:
        raise Fault(f"'{path}' is no path into a run, such as model.units. {suggest(head, RUN_KEYS)}")
    return path


def comparable(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
