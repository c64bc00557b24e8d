"""Following trainings as they run, and keeping the workers busy."""

import json
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from spine.lab import finish, wait_for
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.util.tensor_util import make_ndarray

import modelsys as ms
from modelsys.engine.timeouts import exiting
from modelsys.errors import ModelsysError
from modelsys.storage.backends.folder import Folder
from modelsys.storage.live import Line, Reports

SWEEP = {"training.evaluate_every": 10, "sweep": {"task.gain": [1.5, 2], "task.method": ["a b/c"]}}


def assert_tensorboard_reads(lab, folder):
    stored = lab.store.load("toy", "training").squeeze()
    runs = list(Path(folder, "toy").iterdir())
    assert len(runs) == 2
    for run in runs:
        events = EventAccumulator(str(run), size_guidance={"tensors": 0}).Reload()
        (start,) = events.PluginTagToContent("hparams").values()
        labels = parse_session_start_info_plugin_data(start).hparams
        assert labels["method"].string_value == "a b/c"
        for name in ("loss", "error"):
            curve = stored[name].sel(gain=labels["gain"].number_value)
            points = {each.step: make_ndarray(each.tensor_proto) for each in events.Tensors(name)}
            assert [each.step for each in events.Tensors(name)] == curve[curve.dims[0]].values.tolist()
            np.testing.assert_allclose(list(points.values()), curve, rtol=1e-6)


def test_tensorboard_gets_whole_curves_of_continued_and_of_stored_trainings(lab):
    lab.run(SWEEP | {"training.steps": 7}, tensorboard="events")
    for folder in ("events", "events", "later"):
        lab.run(SWEEP, tensorboard=folder)
        assert_tensorboard_reads(lab, folder)


def test_callbacks_are_refused_where_nothing_would_call_them(lab):
    with pytest.raises(ms.ModelsysError, match="local executor"):
        lab.run(callbacks=[object()])


@pytest.mark.system
def test_status_and_live_queries_follow_a_running_training(lab, cli):
    Path("hold").touch()
    lab.write({"task.scratch": str(lab.folder), "training.evaluate_every": 5, "sweep": {"seed": [0, 1, 2]}})
    driver = lab.start("run", "toy.yaml", "--executor", "local", "--json")
    wait_for(lambda: (1, 12) in [line[:2] for line in lab.steps()], driver)
    (running,) = json.loads(cli("status", "--json").out)[0]["running"]
    printed = cli("status").out
    live, stored = (lab.store.load("toy", "training", live=flag) for flag in (True, False))
    rows = cli("query", "toy", "training.loss", "--live", "--where", "seed=1", "--format", "json").out
    Path("hold").unlink()
    finish(driver)

    whole = lab.store.load("toy", "training").sel(seed=1)
    assert (running["run"], running["step"], running["steps"]) == ("toy seed=1", 12, 20)
    assert running["loss"] == whole["loss"].sel(step=12)
    assert running["seconds_left"] > 0
    assert "12 of 20" in printed
    assert live["state"].values.tolist() == ["done", "running", "pending"]
    assert stored["loss"].sel(seed=1).isnull().all()
    np.testing.assert_equal(live["loss"].sel(seed=1).values, whole["loss"].where(whole["step"] <= 12).values)
    np.testing.assert_equal(live["error"].sel(seed=1).values[:3], whole["error"].values[:3])
    assert [row["step"] for row in json.loads(rows)] == [2, 4, 6, 8, 10, 12]


def test_time_left_goes_by_the_pace_since_resuming_and_a_torn_line_is_skipped(tmp_path):
    lines = [
        Line(10, 100, None, {"loss": 3}),
        Line(50, 100, 7.0, {"loss": 2}),
        Line(60, 100, 9.0, {"error": 1}),
    ]
    (tmp_path / "reports.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines) + "[70, 1")
    reports = Reports.read(Folder(tmp_path), ".")
    assert (reports.seconds_left(), reports.latest("loss")) == (8, 2)


@pytest.mark.parametrize("executor", ["local", "ray"])
@pytest.mark.system
def test_a_timeout_ends_a_run_that_hangs_and_no_other(lab, cli, executor):
    Path("hold").touch()
    limits = {"seed": [0, 1], "resources.timeout": [600, 8]}
    lab.write({"task.scratch": str(lab.folder), "sweep": {"kind": {"zip": limits}}})
    summary = finish(lab.start("run", "toy.yaml", "--json", "--executor", executor), 1)
    assert (summary["trained"], summary["failed"]) == (1, 1)
    assert sum(line[:2] == (1, 12) for line in lab.steps()) <= 1
    status = cli("status").out
    assert "it took over 8 s" in status
    assert "compute.py" in status  # A busy machine may still be importing, and not yet in the task.


def test_a_timeout_notes_the_whole_stack_however_deep(tmp_path, monkeypatch):
    has_exited, note = threading.Event(), tmp_path / "note"
    monkeypatch.setattr("os._exit", lambda _: has_exited.set())

    def hang(depth):
        return hang(depth - 1) if depth else (is_deep.set(), has_exited.wait(60))

    is_deep = threading.Event()
    with monkeypatch.context() as patched:
        real = sys._current_frames
        patched.setattr(sys, "_current_frames", lambda: is_deep.wait() and real())
        with exiting(0.01, note, lambda: None):
            hang(150)
    with pytest.raises(ModelsysError, match="it took over") as caught, exiting(0.01, note, lambda: None):
        pass
    assert all(f"in {name}" in caught.value.__notes__[0] for name in ("hang", "test_a_timeout_notes"))


@pytest.mark.system
def test_no_job_waits_for_another_size_or_for_a_wave(lab):
    """The first run hangs. The second is of another size, and the third starts from the second."""
    Path("hold").touch()
    lab.write({"task": {"scratch": str(lab.folder), "gain": 2}}, "parent")
    cases = {
        "held": {"seed": 1},
        "small": {"resources.cpus": 0.5, "task.gain": 2},
        "child": {"resources.cpus": 0.5, "model.from": {"spec": "parent.yaml"}},
    }
    lab.write({"task.scratch": str(lab.folder), "sweep": {"kind": {"cases": cases}}})
    driver = lab.start("run", "toy.yaml", "--json", "--cpus", "2")
    wait_for(lambda: lab.steps(), driver)
    wait_for(
        lambda: lab.store.load("toy", "score")["state"].values.tolist() == ["pending", "done", "done"], driver
    )
    Path("hold").unlink()
    assert finish(driver)["trained"] == 3
