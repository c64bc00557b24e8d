"""`modelsys doctor` finds what `run` would refuse or warn of."""

import errno
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from spine.test_bucket_faults import deny_each_deletion, ignore_conditions

from modelsys.errors import ModelsysWarning


def examined(cli, *arguments):
    """The exit status, and each finding that is not `ok`."""
    outcome = cli("doctor", "--json", *arguments)
    found = [each for each in json.loads(outcome.out) if each["verdict"] != "ok"]
    return outcome.status, [": ".join(each.values()) for each in found]


def test_a_sound_store_passes_and_is_left_as_it_was(lab, anywhere, cli):
    printed = cli("doctor")
    assert printed.status == 0
    assert all(
        word in printed.out
        for word in ("readiness", "devices", "torch 2.", "clock", "free space", "no store yet")
    )
    assert "does not exist, or is empty" in cli("status").err
    assert not Path("results").exists()
    lab.run()
    before = lab.store.backend.files("")
    assert examined(cli) == (0, []) and "no store yet" not in cli("doctor", "--json").out
    assert lab.store.backend.files("") == before


def test_a_folder_without_locks_fails_as_a_run_does(lab, cli, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", flock)
    status, (finding,) = examined(cli)
    assert (status, "has no locks. Mount it with" in finding) == (1, True)
    assert not Path("results").exists()


def test_locks_that_keep_no_one_out_fail(lab, cli, monkeypatch):
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    status, (finding,) = examined(cli)
    assert (status, "does not see the driver's lock" in finding) == (1, True)


def test_a_folder_of_other_files_fails(lab, cli):
    status, (finding,) = examined(cli, "--store", ".")
    assert (status, "is not a modelsys store" in finding) == (1, True)


def test_a_full_disk_gets_a_warning_here_and_from_a_run(lab, cli, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2e8))
    status, (store, scratch) = examined(cli)
    assert (status, "0.2 GB free. `modelsys gc`" in store, "TMPDIR" in scratch) == (0, True, True)
    with pytest.warns(ModelsysWarning, match="only 0.2 GB free"):
        lab.run()


def test_a_card_that_torch_cannot_use_fails(lab, cli, monkeypatch):
    def ones(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", ones)
    status, (finding,) = examined(cli)
    assert (status, "too old. It may need another build" in finding) == (1, True)


@pytest.mark.parametrize(
    ("fault", "cause"), [(ignore_conditions, "ignores conditional"), (deny_each_deletion, "s3:DeleteObject")]
)
def test_an_unfit_bucket_fails(lab, proxy, cli, fault, cause):
    proxy.fault = fault
    status, (finding,) = examined(cli)
    assert (status, cause in finding) == (1, True)


def test_a_cluster_that_cannot_be_joined_fails(lab, cli, monkeypatch):
    monkeypatch.delenv("SLURMD_NODENAME", raising=False)
    status, (finding,) = examined(cli, "--address", "slurm")
    assert (status, finding.startswith("cluster: access: fails")) == (1, True)


def test_a_wrong_clock_gets_a_warning(lab, proxy, cli):
    proxy.clock = 300
    status, (finding,) = examined(cli)
    assert (status, "s behind the store's" in finding) == (0, True)


@pytest.mark.usefixtures("shared_ray")
def test_each_node_is_examined(lab, cli, monkeypatch):
    monkeypatch.setattr("modelsys.engine.doctor.NODE_SECONDS", 600)
    assert examined(cli, "--address", "auto") == (0, [])
    monkeypatch.setattr("modelsys.engine.fitness.versions_of", lambda _: {"torch": "0.1"})
    assert "not 0.1. Its results may differ" in examined(cli, "--address", "auto")[1][-1]
    monkeypatch.setattr("modelsys.engine.fitness.__version__", "0.0")
    status, findings = examined(cli, "--address", "auto")
    assert (status, "not 0.0. Install the same everywhere" in findings[-1]) == (1, True)
    monkeypatch.setattr("modelsys.engine.doctor.NODE_SECONDS", 0)
    assert "gave no answer in time" in examined(cli, "--address", "auto")[1][-1]
