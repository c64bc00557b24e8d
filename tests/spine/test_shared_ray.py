"""What Ray's workers are given, tested on one cluster."""

import json
from pathlib import Path

import pytest
from spine.test_code import LAYOUTS, READS_DATA, probe, probed, write
from spine.test_watching import SWEEP, assert_tensorboard_reads

import modelsys as ms
from modelsys.engine.executors import ray as on_ray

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
