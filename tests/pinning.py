"""Pins: summaries of what small specs give, beside the versions of the components behind them."""

import json
import zlib
from pathlib import Path

import numpy as np
import yaml

import modelsys as ms
from modelsys.analyses.base import Analysis
from modelsys.registry.component import Component
from modelsys.registry.models.base import Model
from modelsys.registry.tasks.base import Task
from modelsys.registry.training.base import Training
from modelsys.specs.code.plugins import in_force
from modelsys.specs.experiment import load_experiments
from modelsys.specs.keys import walk
from modelsys.specs.structure import rebuild

FOLDER = Path(__file__).with_name("pins")
RELATIVE, ABSOLUTE = 1e-3, 1e-5  # The first is a share of the variable's root mean square.


def cases(subject):
    """Specs by name. Those whose names begin with `_` only hold anchors."""
    named = yaml.safe_load((FOLDER / f"{subject}.yaml").read_text())
    return {name: spec for name, spec in named.items() if not name.startswith("_")}


def read_pins(subject):
    file = FOLDER / f"{subject}.json"
    return json.loads(file.read_text()) if file.exists() else {}


def write_pins(subject, pins):
    lines = (f"{json.dumps(name)}: {json.dumps(pin, sort_keys=True)}" for name, pin in sorted(pins.items()))
    (FOLDER / f"{subject}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def measure(name, case, store):
    """A pin for each stage of a case, under "case.stage"."""
    spec = {key: value for key, value in case.items() if key != "unpinned"}
    summary = ms.run(spec, store=store, executor="local", progress=False)
    assert not summary.failures, summary.failures
    (experiment,) = load_experiments(spec)
    pins = {}
    for key, stage in experiment.stages.items():
        results = ms.open_store(store).load("experiment", stage.name)
        numbers = {
            variable: summarise(results[variable].values)
            for variable in [*results.data_vars, *results.indexes]
            if f"{stage.name}.{variable}" not in case.get("unpinned", ())
        }
        with in_force(experiment.plugins.values()):
            pins[f"{name}.{stage.name}"] = {"versions": versions(experiment.stages, key), "numbers": numbers}
    return pins


def versions(stages, key):
    """Of the components of a stage, and of the stages that it reads."""
    stage = stages[key]
    described = [
        (stage.component, Training if stage.name == "training" else Analysis),
        (stage.architecture, Model),
    ]
    described += [(each.task, Task) for each in (stage, *getattr(stage, "subjects", ()))]
    described += [
        (each, ms.Intervention) for subject in getattr(stage, "subjects", ()) for each in subject.under
    ]
    parts = [part for data, kind in described if data for part in walk(rebuild(data, kind))]
    found = {f"{part.kind} {part.type_name}": part.version for part in parts if isinstance(part, Component)}
    for earlier in stage.reads():
        found |= versions(stages, earlier)
    return found


def summarise(values):
    """[size, count that is not finite, root mean square, mean, a mean that depends on the order]."""
    if values.dtype.kind not in "biuf":
        values = np.array([zlib.crc32(str(each).encode()) for each in values.ravel()])
    values = values.astype(float).ravel()
    known = np.where(np.isfinite(values), values, 0)
    means = (
        np.mean([known**2, known, known * np.cos(np.arange(len(known)))], 1) if len(known) else np.zeros(3)
    )
    moments = (float(f"{each:.6g}") for each in (np.sqrt(means[0]), *means[1:]))
    return [len(values), int((~np.isfinite(values)).sum()), *moments]


def changed(old, new):
    """The variables whose numbers differ."""

    def agree(was, now):
        tolerance = RELATIVE * was[2] + ABSOLUTE
        return was[:2] == now[:2] and np.allclose(was[2:], now[2:], rtol=0, atol=tolerance)

    was, now = old["numbers"], new["numbers"]
    return sorted(
        name for name in was | now if not (name in was and name in now and agree(was[name], now[name]))
    )


def refusal(old, new):
    """Why `new` may not replace `old`, if it may not."""
    has_risen = any(new["versions"].get(name, 0) > version for name, version in old["versions"].items())
    names = [name for name in changed(old, new) if name in old["numbers"]]  # A stage may gain results.
    if has_risen or not names:
        return None
    first = names[0]
    return (
        f"the results {names} changed ({first}: {old['numbers'].get(first)} became {new['numbers'].get(first)}). "
        f"Undo that, or raise the `version` of the cause, one of {sorted(new['versions'])}, and run `make pins`"
    )
