"""What Ray's workers are given, and what they tell, tested on one cluster."""

import json
import warnings
from pathlib import Path

import pytest
from spine.lab import counts
from spine.test_code import LAYOUTS, READS_DATA, probe, probed, write
from spine.test_watching import SWEEP, assert_tensorboard_reads

import modelsys as ms
from modelsys.engine.executors import ray as on_ray
from modelsys.storage.attempts import Attempt
from modelsys.storage.store import create_store, locate_store

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_workers_run_the_bytes_that_were_planned_with(lab, monkeypatch):
    write(LAYOUTS["package data"][2] | {"aid.py": "TENS = 10.0"})
    write(
        {
            "kit/__init__.py": probe(
                READS_DATA, "import aid; return {'found': aid.TENS + float(DATA.read_text())}"
            )
        }
    )
    start_ray = on_ray.ray_session

    def edit_and_start(*arguments):
        write({"aid.py": "TENS = 20.0", "kit/data/value.txt": "2.0"})
        return start_ray(*arguments)

    monkeypatch.setattr(on_ray, "ray_session", edit_and_start)
    assert probed(lab, "kit", executor="ray", cpus=1) == (1, 11)


def test_tunes_own_logger_gets_real_configs_and_metrics(lab):
    lab.write(SWEEP)
    from ray.tune.logger import JsonLoggerCallback  # Only now, since Ray's settings come before its import.

    assert (
        ms.run("toy.yaml", callbacks=[JsonLoggerCallback()], tensorboard="events", progress=False).trained
        == 2
    )
    assert_tensorboard_reads(lab, "events")
    logs = list(Path("results/tune").rglob("result.json"))
    assert len(logs) == 2
    for log in logs:
        rows = [json.loads(line) for line in log.read_text().splitlines()]
        config = rows[0]["config"]
        assert (config["task.gain"], config["model.units"]) == (config["gain"], 4)
        stored = lab.store.load("toy", "training", where={"gain": config["gain"]}).squeeze()
        logged = {row["step"]: row["loss"] for row in rows if "loss" in row}
        assert logged == stored["loss"].to_series().to_dict()
        assert rows[-1]["score.value"] == config["gain"]
    assert not list(Path("results").rglob("*.pkl"))


def test_each_warning_of_the_workers_is_shown_once_and_before_its_run_ends(lab):
    noisy = "import logging, warnings; warnings.warn('mind the gap'); logging.warning('and the step')"
    lab.edit_plugin("        if self.scratch:", f"        {noisy}\n        if self.scratch:")
    lab.edit_plugin(
        "        if self.fails:", "        import warnings; warnings.warn('late')\n        if self.fails:"
    )
    Path("hold").touch()
    shown = []

    def show(message, *_):
        shown.append(str(message).partition(" (toy_parts.py:")[0])
        Path("hold").unlink(missing_ok=True)

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = show
        spec = {"task.scratch": str(lab.folder), "resources.timeout": 200, "sweep": {"seed": [1, 2, 3]}}
        assert counts(lab.run(spec, executor="ray")) == (3, 3, 0)
    assert shown == ["UserWarning: mind the gap", "and the step", "UserWarning: late"]


def test_mlflow_gets_true_steps_names_and_states_and_the_store_gets_no_key(lab, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token := "made-up-token")
    import mlflow
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    holders, ended = set(), []

    class Looking(tune.Callback):
        def on_step_end(self, trials, **_):
            if sum(trial.status == "TERMINATED" for trial in trials) >= 4 and not ended:
                ended.append(rival.lock.release(keep=False))

        def on_trial_result(self, **_):
            files = [*Path("results/tune").rglob("*.pkl"), *Path("results/tune").rglob("*.json")]
            holders.update(file.name for file in files if token.encode() in file.read_bytes())

    Path("faulty").touch()
    spec = {"task.scratch": str(lab.folder), "training.evaluate_at": [0]}
    experiment = lab.load(spec | {"sweep": {"task.fault": [None, "raise"]}})
    # Another driver holds the first run for a while, which must leave no empty runs behind.
    held = experiment.stages[experiment.submission.keys(0)["training"]]
    create_store(store := locate_store("results"))
    rival = Attempt(store.stages, held.key, held.code.whole)
    uri = Path("mlruns").resolve().as_uri()
    logger = MLflowLoggerCallback(uri, experiment_name="toy", tracking_token=token)
    assert counts(ms.run("toy.yaml", callbacks=[logger, Looking()], progress=False)) == (1, 1, 1)

    client = mlflow.MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("toy").experiment_id])
    broken, whole = sorted(runs, key=lambda run: run.info.status)
    assert (broken.info.run_name, broken.info.status) == ("toy fault=raise", "FAILED")
    assert (whole.info.status, whole.data.metrics["score.value"]) == ("FINISHED", 1)
    stored = lab.store.load("toy", "training").isel(fault=0)
    for name in ("loss", "error"):
        logged = [(each.step, each.value) for each in client.get_metric_history(whole.info.run_id, name)]
        assert sorted(logged) == list(stored[name].to_series().dropna().items())
    assert not holders
