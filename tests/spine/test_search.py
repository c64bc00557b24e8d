"""Searches, on a task whose loss is known: it falls fastest at a rate of 0.5, and diverges far above that."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import yaml
from matplotlib.figure import Figure as Canvas
from spine.lab import counts, finish, wait_for

import modelsys as ms
from modelsys.analyses.figures.charts import Curves
from modelsys.engine.answers import stored_findings

BOWL = '''
import os, time
from pathlib import Path
import torch
import modelsys as ms

UPDATES = []

def is_late():
    UPDATES.append(None)
    return len(UPDATES) > 60

@ms.register("bowl")
class Bowl(ms.Task):
    """The squared distance of one weight from 1. An update multiplies that distance by 1 - 2 lr."""
    metrics = {"nearness": ms.Variable("minus the distance")}
    scratch: str = ""
    breaks: bool = False

    def interface(self):
        return ms.Signals(1, 1)

    def training_loss(self, network, step):
        scratch = Path(self.scratch)
        with (scratch / "steps").open("a") as log:
            log.write(f"{self.seed} {step.index} {os.getpid()}\\n")
        may_wait = is_late()
        while may_wait and (scratch / "hold").exists():
            time.sleep(0.02)
        if self.breaks and (scratch / "faulty").exists():
            raise KeyError("the bowl broke")
        return {"loss": (1 + self.seed) * 0 + (network.weight - 1).square().sum()}

    def evaluate(self, network, rng):
        return {"nearness": -(network.weight - 1).abs().item()}

class Dot(ms.Network):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

@ms.register("dot")
class DotModel(ms.NeuralModel):
    accepts = (ms.Signals,)

    def build(self, task):
        return Dot()

@ms.register("gap")
class Gap(ms.Analysis):
    outputs = {"gap": ms.Variable("distance from the offset")}
    offset: float = 1.0

    def measure(self, run):
        return {"gap": abs(run.model.weight.item() - self.offset)}
'''.replace("(1 + self.seed) * 0 + ", "")
RATE = "training.optimizer.lr"
SEARCH = {
    "over": {RATE: {"loguniform": [1e-3, 0.1]}},
    "minimize": "training.loss",
    "samples": 12,
    "sampler": "random",
    "stopping": {"type": "asha", "first": 2, "factor": 3},
}


@pytest.fixture
def search(lab):
    """Writes search.yaml and runs it. Returns the summary, and the updates that were made."""
    Path("bowl.py").write_text(BOWL)

    def run(changes=None, spec=None, executor="local", **options):
        body = {
            "plugins": ["bowl.py"],
            "task": {"type": "bowl", "scratch": str(lab.folder)},
            "model": {"type": "dot"},
            "training": {"steps": 18, "log_every": 1, "evaluate_every": 2, "optimizer": {"type": "sgd"}},
            "analyses": {"end": {"type": "gap"}},
            "search": SEARCH | (changes or {}),
        }
        Path("search.yaml").write_text(yaml.safe_dump(body | (spec or {}), sort_keys=False))
        Path("steps").unlink(missing_ok=True)
        summary = executor and ms.run("search.yaml", executor=executor, progress=False, **options)
        return summary, len(lab.steps())

    return run


def lengths(curves):
    return curves["loss"].count("step").values.tolist()


def test_asha_stops_the_trials_that_its_rule_says_and_no_update_is_made_twice(lab, search):
    summary, updates = search()
    curves, ends = (lab.store.load("search", stage) for stage in ("training", "end"))
    rates = curves[RATE].values
    # A higher rate is better at every step. A trial goes on if it is in the top third of those before it.
    expected, rungs = [], {2: [], 6: []}
    for rate in rates:
        for step, earlier in rungs.items():
            score = -((1 - 2 * rate) ** (2 * step - 2))
            passes = not earlier or score >= np.percentile(earlier, 200 / 3)
            earlier.append(score)
            if not passes:
                break
        expected.append(18 if passes else step)
    assert lengths(curves) == expected
    assert set(expected) == {2, 6, 18}
    assert updates == sum(expected)
    states = ["done" if length == 18 else "stopped" for length in expected]
    assert curves["state"].values.tolist() == ends["state"].values.tolist() == states
    assert counts(summary) == (12, states.count("done"), 0)
    for result in (curves["final_loss"], ends["gap"], lab.store.runs()["training.final_loss"]):
        assert result.notnull().values.tolist() == [state == "done" for state in states]
    np.testing.assert_allclose(curves["loss"].sel(step=2), (1 - 2 * rates) ** 2, rtol=1e-5)
    with pytest.raises(ms.ModelsysError, match="training is stopped"):
        ms.load_run("results", "search", trial=states.index("stopped"))


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_a_repeat_trains_nothing_and_more_samples_add_trials(lab, cli, search, sampler):
    search({"sampler": sampler})
    first = lab.store.load("search", "training")
    cli("gc", "--superseded", "--states", "--delete")
    assert search({"sampler": sampler})[1] == 0
    assert search({"sampler": sampler, "samples": 15})[0].trained == 3
    grown = lab.store.load("search", "training")
    xr.testing.assert_identical(grown.isel(trial=slice(12)), first)
    search({"sampler": sampler, "samples": 15}, store="at once")
    lab.assert_same_results("results", "at once", "search")


@pytest.mark.system
def test_a_stored_search_imports_neither_ray_nor_optuna(search):
    search({"sampler": "tpe"})
    script = (
        "import sys, modelsys; modelsys.run('search.yaml'); assert not {'ray', 'optuna'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "goal", [{"minimize": "end.gap"}, {"minimize": None, "maximize": "training.nearness"}]
)
def test_tpe_closes_in_on_the_best_rate(lab, search, goal):
    settings = {"over": {RATE: {"uniform": [0.01, 0.99]}}, "sampler": "tpe", "samples": 30, "stopping": None}
    search(settings | goal, {"training": {"steps": 2, "evaluate_every": 2, "optimizer": {"type": "sgd"}}})
    misses = abs(lab.store.load("search", "end")[RATE].values - 0.5)
    assert np.median(misses[15:]) < 0.1  # Blind draws miss by 0.245 in the median.


def test_stored_trainings_answer_trials_and_a_full_run_goes_on_from_a_stopped_one(lab, search):
    rates = {"over": {RATE: {"choice": [0.01, 0.03, 0.1]}}}
    cosine = {
        "training": {
            "steps": 18,
            "log_every": 1,
            "optimizer": {"type": "sgd"},
            "schedule": {"type": "cosine"},
        }
    }
    grid = cosine | {"search": None, "sweep": {RATE: [0.01, 0.03, 0.1]}, "name": "grid"}
    updates = search(rates, cosine)[1]
    assert updates < 3 * 18 == updates + search(rates, grid)[1]
    assert search(rates, grid, store="grid first")[1] == 3 * 18
    assert search(rates, cosine, store="grid first")[1] == 0
    for name in ("search", "grid"):
        lab.assert_same_results("results", "grid first", name)


def test_seeds_are_averaged_and_stop_together(lab, search):
    spec = {"plugins": ["toy_parts.py"], "task": {"type": "toy"}, "model": {"type": "rnn", "units": 3}}
    search({"samples": 5}, spec | {"analyses": {}, "sweep": {"seed": [0, 1]}})
    curves, log = lab.store.load("search", "training"), lab.store.view("search").submission.search
    assert (curves["state"].sel(seed=0) == curves["state"].sel(seed=1)).all()
    assert (curves["loss"].sel(seed=0, step=2) != curves["loss"].sel(seed=1, step=2)).all()
    np.testing.assert_allclose(
        [trial.values[0] for trial in log.trials], curves["loss"].sel(step=2).mean("seed")
    )


@pytest.mark.parametrize("stopping", [None, {"first": 6}])
def test_a_diverged_trial_is_a_bad_trial_and_is_not_tried_again(lab, cli, search, stopping):
    changes = {"over": {RATE: {"choice": [0.1, 1e30]}}, "stopping": stopping, "sampler": "tpe"}
    assert search(changes)[0].failed == 0
    curves = lab.store.load("search", "training")
    assert curves["state"].values.tolist() == [
        "done" if rate < 1 else "failed" for rate in curves[RATE].values
    ]
    assert set(lengths(curves)) == {1, 18}
    assert search(changes)[1] == 0
    assert "the loss is inf at step 2" in cli("status").out


def test_a_search_with_no_finite_trial_fails(cli, search):
    search({"over": {RATE: {"loguniform": [1e30, 1e31]}}, "samples": 3}, executor=None)
    outcome = cli("run", "search.yaml", "--executor", "local")
    assert outcome.status == 1
    assert "no trial ended with a finite training.loss" in outcome.err
    assert "finite training.loss" in cli("best", "search").err


def test_a_trial_that_raises_fails_its_run_and_leaves_no_trace_once_it_succeeds(lab, search):
    changes = {
        "over": SEARCH["over"] | {"task.breaks": {"choice": [False, False, True]}},
        "sampler": "tpe",
        "samples": 14,
    }
    Path("faulty").touch()
    failed = search(changes)[0].failed
    before = lab.store.load("search", "training")
    assert failed == before["task.breaks"].sum() > 0
    Path("faulty").unlink()
    assert search(changes)[0].failed == 0
    search(changes, store="unbroken")
    lab.assert_same_results("results", "unbroken", "search")


@pytest.mark.parametrize("sampler", ["random", "tpe"])
def test_no_point_is_repeated_while_another_is_untried(lab, search, sampler):
    over = {RATE: {"choice": [0.01, 0.03, 0.1]}, "training.batch_size": {"integers": [1, 3]}}
    search({"over": over, "sampler": sampler, "samples": 11, "stopping": None}, {"training": {"steps": 1}})
    points = [tuple(trial.point.values()) for trial in lab.store.view("search").submission.search.trials]
    assert (len(set(points[:9])), len(points)) == (9, 11)


def test_a_full_disk_at_a_rung_is_named(search, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("modelsys.storage.attempts.Attempt.__init__", refuse)
    assert ["No space left" in line for line in search({"samples": 2})[0].failures] == [True, True]


def test_a_schedule_of_ones_own_spans_the_whole_training_at_every_rung(lab, search):
    ramp = "@ms.register('ramp')\nclass Ramp(ms.Schedule):\n"
    ramp += "    def factor(self, step, total, memory): return 1 - (step - 1) / total\n"
    Path("bowl.py").write_text(BOWL + ramp)
    training = {"steps": 18, "log_every": 1, "optimizer": {"type": "sgd"}, "schedule": {"type": "ramp"}}
    search({"samples": 1}, {"training": training})
    curves = lab.store.load("search", "training").isel(trial=0)
    np.testing.assert_allclose(curves["learning_rate"], curves[RATE].item() * (1 - np.arange(18) / 18))
    with pytest.raises(ms.ModelsysError, match="has no warm-up"):
        search({}, {"training": training | {"schedule": {"type": "ramp", "warmup": 2}}})


def test_refresh_trains_each_trial_once_more_and_an_edit_is_refused(lab, search):
    updates = search()[1]
    assert search(refresh=True)[1] == updates
    Path("bowl.py").write_text(BOWL.replace("(network.weight - 1).square()", "(network.weight - 2).square()"))
    with pytest.raises(ms.ModelsysError, match="has been edited"):
        search()


def test_claims_figures_queries_and_the_report_know_of_trials(lab, cli, search):
    claim = {"says": "It ends near.", "expect": {"below": 10}, "value": {"of": "training.final_loss"}}
    first = claim | {"value": claim["value"] | {"where": {"trial": 0}}}
    figures = {
        "curves": {"type": "curves", "of": "training.loss", "x": "step", "color": "trial"},
        "rates": {"type": "curves", "of": "end.gap", "x": RATE},
    }
    search(spec={"claims": {"all": claim, "first": first}, "figures": figures}, executor=None)
    assert "12" in cli("run", "search.yaml", "--dry-run").out
    printed = cli("run", "search.yaml", "--executor", "local").out
    assert "stopped at step 2" in printed
    assert printed.count("figure: ") == 2
    verdicts = json.loads(cli("check", "search.yaml", "--json").out)
    assert [each["verdict"] for each in verdicts] == ["untested", "holds"]
    assert "9 stopped" in cli("check", "search.yaml").err
    done = (lab.store.load("search", "end")["state"] == "done").sum().item()
    status = json.loads(cli("status", "--json").out)[0]["counts"]
    assert {state: count for state, count in status.items() if count} == {"done": done, "stopped": 12 - done}
    rows = json.loads(cli("query", "search", "training.loss", "--where", "step=2", "--format", "json").out)
    assert [math.isclose(row["training.loss"], (1 - 2 * row[RATE]) ** 2, rel_tol=1e-5) for row in rows] == [
        True
    ] * 12
    assert cli("report", "-o", "page.html").status == 0
    assert "stopped at step 2" in Path("page.html").read_text()


def test_a_stopped_curve_is_drawn_as_far_as_it_went_and_never_averaged_in(lab, search):
    search()
    losses = lab.store.load("search", "training")["loss"]
    evidence = stored_findings(lab.store, lab.store.view("search")).evidence
    Curves(of="training.loss", color="trial").draw(apart := Canvas(), evidence)
    lengths = [len(line.get_xdata()) for line in apart.axes[0].lines[:12]]
    assert lengths == losses.count("step").values.tolist()
    assert len(set(lengths)) > 1
    Curves(of="training.loss").draw(together := Canvas(), evidence)
    mean = losses.where(losses["state"] == "done").mean("trial")
    assert together.axes[0].lines[1].get_ydata() == pytest.approx(mean.values)


def test_best_writes_a_spec_whose_runs_are_stored_already(lab, cli, search):
    search(spec={"sweep": {"seed": [0, 1]}})
    Path("elsewhere").mkdir()
    assert cli("best", "search", "-o", "elsewhere/best.yaml").status == 0
    written = yaml.safe_load(Path("elsewhere/best.yaml").read_text())
    assert written["training"]["optimizer"]["lr"] == lab.store.load("search", "end")[RATE].max()
    assert counts(ms.run("elsewhere/best.yaml", set={"sweep.seed": [0, 1, 2]}, executor="local")) == (1, 1, 0)
    assert "did not write it" in cli("best", "search", "-o", "search.yaml").err


def test_best_of_a_sweep_applies_its_cases_and_keeps_the_seeds(lab, cli):
    Path("three.txt").write_text("3")
    cases = {"one": {"task.gain": 1}, "more": {"task.data": "three.txt", "sweep": {"task.gain": [2, 4]}}}
    pooled = {"all": {"type": "toy_sum", "over": ["kind"]}, "seeds": {"type": "toy_sum", "over": ["seed"]}}
    lab.run({"training.steps": 2, "analyses": pooled, "sweep": {"kind": {"cases": cases}, "seed": [0, 1]}})
    assert "--minimize" in cli("best", "toy").err
    assert "a value for each unit" in cli("best", "toy", "--minimize", "score.weight").err
    Path("sub").mkdir()
    assert "kind=more gain=4" in cli("best", "toy", "--maximize", "score.value", "-o", "sub/best.yaml").err
    assert counts(ms.run("sub/best.yaml", executor="local")) == (0, 0, 0)
    assert lab.store.load("best", "seeds")["summed"].item() == 8


def test_best_moves_paths_and_no_other_text_and_names_the_parent_that_it_followed(lab, cli):
    Path("data").mkdir()
    Path("data/two").write_text("2")
    lab.write({"training.steps": 1, "sweep": {"task.gain": [1, 2]}}, name="parent")
    child = {"model.from": {"spec": "parent.yaml"}, "task": {"data": "data/two", "tag": "two"}}
    lab.run(child | {"training.steps": 1, "sweep": {"task.gain": [1, 2]}})
    Path("sub").mkdir()
    assert cli("best", "toy", "--maximize", "score.value", "-o", "sub/best.yaml").status == 0
    written = yaml.safe_load(Path("sub/best.yaml").read_text())
    assert (written["task"]["data"], written["task"]["tag"]) == ("../data/two", "two")
    assert written["model"]["from"] == {"spec": "../parent.yaml", "select": {"gain": 2}}
    assert counts(ms.run("sub/best.yaml", executor="local")) == (0, 0, 0)


REFUSED = {
    "search.minimize: the stage 'training' has no variable 'los'": {"minimize": "training.los"},
    "search.minimize: 'search' has no stage 'nothing'": {"minimize": "nothing.loss"},
    "search.stopping: end.gap exists only at the end": {"minimize": "end.gap"},
    "search.stopping: training.final_loss exists only at the end": {"minimize": "training.final_loss"},
    "search.stopping.first: the training ends at step 18": {"stopping": {"first": 18}},
    "search: give either minimize or maximize": {"maximize": "end.gap"},
    "search.over.seed: seed cannot be searched": {"over": {"seed": {"integers": [0, 9]}}},
    "search.over.task.breaks: this path is also swept": {"over": {"task.breaks": {"choice": [True, False]}}},
    "search.over.analyses.end.offset: this has no effect": {
        "over": {"analyses.end.offset": {"uniform": [0, 1]}}
    },
    "search.stopping: trials can be stopped only if": {"over": {"training.steps": {"integers": [9, 20]}}},
    "training.optimizer.lr: lr must be above 0": {"over": {RATE: {"uniform": [0, 1]}}},
    "training.optimizer.rl: unknown key": {"over": {"training.optimizer.rl": {"uniform": [0.1, 1]}}},
    "search.samples: samples must be at most 1000": {"samples": 10**9},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_search_that_cannot_work_is_refused_with_its_line(cli, search, message):
    search(REFUSED[message], {"sweep": {"task.breaks": [False]}}, executor=None)
    outcome = cli("validate", "search.yaml")
    assert outcome.status == 2
    (line,) = (line for line in outcome.err.splitlines() if message in line)
    number = int(line.partition("search.yaml:")[2].partition(":")[0])
    assert number > Path("search.yaml").read_text().splitlines().index("search:")


@pytest.mark.system
def test_a_killed_search_on_ray_goes_on_to_the_results_of_a_local_one(lab, cli, search):
    changes = {"sampler": "tpe", "samples": 14}
    updates = search(changes, {"resources": {"resume_seconds": 0}}, store="whole")[1]
    Path("steps").unlink()
    Path("hold").touch()
    driver = lab.start("run", "search.yaml", "--executor", "local")
    wait_for(lambda: len(lab.steps()) > 60, driver)
    os.kill(driver.pid, signal.SIGKILL)
    driver.communicate()
    Path("hold").unlink()
    assert finish(lab.start("run", "search.yaml", "--json"))["failed"] == 0
    assert len(lab.steps()) == updates + 1  # The update that was cut short.
    lab.assert_same_results("results", "whole", "search")
