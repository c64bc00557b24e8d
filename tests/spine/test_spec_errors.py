"""Bad specs get one report that names each cause, and nothing is written."""

import time
from pathlib import Path

import pytest

from modelsys.specs.experiment import load_experiments
from modelsys.specs.problems import SpecError

GOOD = """\
name: no
task: {type: path_integration}
model: {type: rnn, units: 8}
training:
  steps: 2
  optimizer: {type: adam, lr: 1e-3}
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
DEEP_ALIASES = "a0: &a0 1\n" + "".join(f"a{n}: &a{n} {'[' * 20}*a{n - 1}{']' * 20}\n" for n in range(1, 99))
BAD = {
    "fraction": (
        GOOD.replace("steps: 2", "steps: 2.7"),
        "bad.yaml:5: training.steps: expected a whole number",
    ),
    "quoted boolean": (GOOD.replace("units: 8", 'bias: "false"'), ":3: model.bias: expected true or false"),
    "boolean for a number": (GOOD.replace("units: 8", "units: true"), "expected a whole number, not true"),
    "misspelt key": (GOOD.replace("units", "untis"), ":3: model.untis: unknown key. Did you mean 'units'?"),
    "misspelt top key": (GOOD + "swep: {}", ":7: swep: unknown key. Did you mean 'sweep'?"),
    "misspelt type": (
        GOOD.replace("path_integration", "path-integration"),
        "Did you mean 'path_integration'?",
    ),
    "missing space": (GOOD.replace("units: 8", "units:8"), "units:8"),
    "duplicate": (GOOD + "name: yes\n", "bad.yaml:7: duplicate key 'name' (first at bad.yaml:1)"),
    "tab": (GOOD.replace("  steps", "\tsteps"), "bad.yaml:5: a tab cannot indent"),
    "no-break space": (GOOD.replace("name: ", "name:\xa0"), "Line 1 has a no-break space"),
    "code fence": (f"```yaml\n{GOOD}```", "in '```yaml'"),
    "empty": ("# nothing\n", "the file is empty"),
    "list": ("- 1\n", "not a mapping"),
    "two documents": (GOOD + "---\n" + GOOD, "one YAML document"),
    "cycle": ("extends: bad.yaml\n", "form a cycle: bad.yaml -> bad.yaml"),
    "missing parent": ("extends: nowhere.yaml\n", "neither a file nor a shipped spec"),
    "python tag": (GOOD + "seed: !!python/object/apply:os.getpid []\n", ":7: a spec is plain data"),
    "negative width": (GOOD.replace("units: 8", "units: -8"), ":3: model.units: units must be at least 1"),
    "no task": ("training: {type: none}", "a spec needs a task"),
    "empty task": ("task: {}\ntraining: {type: none}", "say which task"),
    "no model": ("task: {type: path_integration}", "there is no model"),
    "wrong model": (GOOD.replace("rnn, units: 8", "transition_rnn"), "takes displacements, but the task"),
    "wrong task": (GOOD + "analyses: {a: {type: recorded_maps}}", "It works on: spatial_recording"),
    "missing stage": (
        GOOD + "analyses: {g: {type: grid_scores}}",
        "analyses.g.maps: there is no stage 'maps'",
    ),
    "wrong stage": (GOOD + "analyses: {g: {type: grid_scores, maps: training}}", "gives no 'rate_map'"),
    "reading itself": (GOOD + "analyses: {maps: {type: grid_scores}}", "in a cycle"),
    "missing site": (GOOD + "analyses: {d: {type: dimensionality, site: mlp}}", "no site 'mlp'"),
    "no checkpoints": (GOOD + "analyses: {d: {type: dimensionality, at: [1]}}", "training.checkpoints"),
    "no over": (GOOD + "analyses: {c: {type: cka}}", "over: [axis]"),
    "other sizes": (
        GOOD + "analyses: {d: {type: decoding_error, task: {readout.cells: 9}}}",
        "was built for",
    ),
    "one bad point": (GOOD + "sweep:\n  model.units: [4, 0]", ":8: model.units: units must be at least 1"),
    "empty axis": (GOOD + "sweep: {seed: []}", "not empty"),
    "bare axis": (GOOD + "sweep: {seed: 3}", "such as [3]"),
    "repeated label": (GOOD + "sweep: {task.dt: [1, 1.0]}", "listed twice"),
    "no path": (GOOD + "sweep: {units: [1]}", "no path into a run"),
    "uneven zip": (GOOD + "sweep: {z: {zip: {seed: [1], task.dt: [1, 2]}}}", "one length"),
    "two names": (GOOD + "sweep: {task.steps: [1], training.steps: [2]}", "is named 'steps' too"),
    "two paths": (GOOD + "sweep: {seed: [1], again: {path: seed, values: [2]}}", "sets seed too"),
    "stage's name": (GOOD + "sweep: {loss: {path: seed, values: [2]}}", "has a dimension or variable 'loss'"),
    "type axis": (GOOD + "sweep: {training.optimizer.type: [adam, sgd]}", "would drop lr. Use `cases`"),
    "claim": (GOOD + "claims: {c: {says: x, value: {of: training.los}, expect: {above: 0}}}", "mean 'loss'?"),
    "figure": (GOOD + "figures: {f: {type: curves, of: training.loss, x: stpe}}", "Did you mean 'step'?"),
    "plug-in": (GOOD + "plugins: [absent.py]", "cannot load the plug-in absent.py"),
    "too large": (GOOD + "#" * 1_000_000, "at most 1 MB"),
    "too deep": (GOOD + "seed: " + "[" * 400_000, "more than 50 levels"),
    "too deep by aliases": (DEEP_ALIASES, "more than 50 levels"),
    "alias bomb": (BOMB, "aliases expand the spec"),
    "alias loop": ("a: &a [*a]", "no finished anchor"),
    "too many runs": (
        GOOD + "sweep: {seed: {range: [500]}, model.units: {range: [1, 500]}}",
        "limit is 200,000",
    ),
    "huge range": (GOOD + "sweep: {seed: {range: [1e15]}}", "limit is 200,000"),
    "huge draw": (
        GOOD + "sweep: {d: {random: {seed: {choice: [1]}}, samples: 9999999999}}",
        "limit is 200,000",
    ),
}


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_a_bad_spec_is_refused_quickly_with_its_cause(lab, cli, text, message):
    Path("bad.yaml").write_text(text)
    started = time.process_time()
    outcome = cli("run", "bad.yaml", "--executor", "local")
    assert message in outcome.err
    assert outcome.status == 2
    assert time.process_time() - started < 15
    assert not Path("results").exists()


def test_every_problem_comes_in_one_report(lab):
    text = GOOD.replace("units: 8", "untis: 8, noise: -1, cell: lsmt").replace("steps: 2", "steps: 2.7")
    Path("bad.yaml").write_text(text + "analyses: {a: {type: nothing}}\nsweep: {seed: []}\ncolour: red\n")
    with pytest.raises(SpecError) as error:
        load_experiments("bad.yaml")
    found = {(problem.place.line, ".".join(problem.path)) for problem in error.value.problems}
    in_model = {(3, "model.untis"), (3, "model.noise"), (3, "model.cell")}
    assert found == in_model | {
        (5, "training.steps"),
        (7, "analyses.a.type"),
        (8, "sweep.seed"),
        (9, "colour"),
    }


def test_a_problem_is_placed_in_the_file_that_wrote_it(lab, cli):
    Path("parent.yaml").write_text(GOOD.replace("units: 8", "units: 0"))
    Path("child.yaml").write_text("extends: parent\nmodel: {noise: -1}\n")
    report = cli("validate", "child.yaml", "--set", "training.clip=big").err
    assert "parent.yaml:3: model.units" in report
    assert "child.yaml:2: model.noise" in report
    assert "--set: training.clip" in report


@pytest.mark.parametrize(
    "saved", [GOOD.encode("utf-8-sig"), GOOD.replace("\n", "\r\n").encode(), f"---\n{GOOD}\n\n---\n".encode()]
)
def test_a_spec_reads_the_same_however_it_was_saved(lab, saved):
    Path("clean.yaml").write_text(GOOD)
    Path("saved.yaml").write_bytes(saved)
    clean, other = (load_experiments(name)[0].submission for name in ("clean.yaml", "saved.yaml"))
    assert other == clean
    assert other.name == "no"
    assert other.constants["training.optimizer.lr"] == 0.001


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("seed=4", "this path is swept. Change its axis with --set sweep.seed="),
        ("task={gain: 3}", "this path is swept"),
        ("model.units=9", "every case of the sweep replaces this"),
        ("model.units", "write path=value"),
    ],
)
def test_a_setting_that_would_be_lost_is_refused(lab, cli, setting, message):
    lab.write("sweep: {seed: [0], task.gain: [1], size: {cases: {a: {model.units: 2}, b: {model.units: 3}}}}")
    outcome = cli("validate", "toy.yaml", "--set", setting)
    assert (outcome.status, message in outcome.err) == (2, True)


def test_an_unknown_scale_lists_the_known_ones(lab, cli):
    assert "Did you mean 'quick'?" in cli("validate", "no-free-lunch/readouts", "--scale", "quik").err
