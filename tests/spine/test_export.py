"""`modelsys export`: a store that is whole by itself, and says nothing of where it was made."""

import json
import platform
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
import xarray as xr
from spine.lab import Lab, counts

import modelsys as ms


@pytest.fixture
def studied(tmp_path_factory, monkeypatch):
    """In a folder of its own, with an input file, a parent training, a group analysis and a failed run."""
    lab = Lab(tmp_path_factory.mktemp("private-name"))
    monkeypatch.chdir(lab.folder)
    for name in ("two", "three"):
        Path(f"{name}.txt").write_text(str(len(name)))
    Path("faulty").touch()
    lab.run("seed: 7", name="parent")
    lab.run("task: {gain: 9}", name="unrelated")
    spec = {
        "model.from": {"spec": "parent.yaml"},
        "analyses": {"alike": {"type": "cka", "over": ["data"]}},
        "sweep": {"task.data": [str(lab.folder / "two.txt"), "three.txt"], "seed": [0, 1]},
        "claims": {
            "c": {"says": "It learns.", "value": {"of": "training.final_loss"}, "expect": {"above": 0}}
        },
        "figures": {"loss": {"type": "curves", "of": "training.loss"}},
    }
    assert lab.run(spec).failed == 0
    return lab


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", ["shared", "shared.zip"])
def test_an_export_is_read_anywhere_and_names_no_machine(studied, cli, tmp_path, monkeypatch, name):
    scores, weights = (
        studied.store.load("toy", "score"),
        ms.load_run("results", "toy", data="three.txt", seed=1),
    )
    assert cli("export", "toy", "-o", tmp_path / name, "--inputs").status == 0
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(studied.folder)

    store = ms.open_store(name)
    assert store.experiments() == ["toy"]
    assert store.load("toy", "score").identical(
        scores.assign_coords(data=scores["data"].copy(data=["two.txt", "three.txt"]))
    )
    assert set(store.load("toy", "alike")["first_data"].values) == {"two.txt", "three.txt"}
    with pytest.raises(ms.ModelsysError, match="trust_code"):
        ms.load_run(name, "toy", data="three.txt", seed=1)
    run = ms.load_run(name, "toy", data="three.txt", seed=1, trust_code=True)
    torch.testing.assert_close(run.model.state_dict(), weights.model.state_dict(), rtol=0, atol=0)
    assert run.task.data.read_text() == "5"

    files = contents(store.root)
    assert sum(file.name == "record.json" for file in files) == 1 + 4 + 4 + 2
    for file, content in files.items():
        assert b"private-name" not in content, file
        assert f'"{platform.node()}"'.encode() not in content, file
    assert b"It learns." in files[store.root / "report.html"]
    assert json.loads(files[store.root / "versions.json"])["toy"]["computed with"][0]["torch"]


def test_inputs_stay_at_home_unless_they_are_asked_for(studied, cli, tmp_path, monkeypatch):
    assert "three.txt" in cli("export", "toy.yaml", "-o", tmp_path / "shared").err
    assert not list(tmp_path.rglob("*.txt"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ms.ModelsysError, match=r"three\.txt"):
        ms.load_run("shared", "toy", data="three.txt", seed=0, trust_code=True)
    shutil.copy(studied.folder / "three.txt", ".")
    assert (
        ms.load_run("shared", "toy", data="three.txt", seed=0, trust_code=True).task.data.read_text() == "5"
    )


def test_the_exported_spec_finds_its_results_and_a_failure_is_kept(lab, cli):
    Path("faulty").touch()
    lab.run({"task.scratch": ".", "sweep": {"task.fault": [None, "raise"]}})
    assert cli("export", "toy", "-o", "shared").status == 0
    Path("toy_parts.py").unlink()
    status = cli("status", "--store", "shared").out
    assert "the toy broke" in status
    assert str(lab.folder) not in status
    Path("faulty").unlink()
    assert counts(ms.run("shared/specs/toy.yaml", store="shared", executor="local")) == (1, 1, 0)


def test_an_export_overwrites_nothing_and_an_archive_is_not_written_to(lab, cli):
    lab.run()
    assert cli("export", "toy", "-o", "a.zip").status == 0
    before = contents(".")
    for taken in ("a.zip", "results", ".", "toy.yaml"):
        assert "exists already" in cli("export", "toy", "-o", taken).err
    assert "unpack it" in cli("run", "toy.yaml", "--store", "a.zip", "--set", "seed=1").err
    assert contents(".") == before
    Path("a.zip").write_bytes(before[Path("a.zip")][:100])
    assert "is damaged" in cli("status", "--store", "a.zip").err


def test_an_archive_of_the_folder_itself_opens(lab):
    lab.run()
    with zipfile.ZipFile(shutil.make_archive("mine", "zip", ".", "results")):
        assert ms.open_store("mine.zip").tree("toy").identical(lab.store.tree("toy"))


def test_export_copies_between_a_folder_and_a_bucket(lab, bucket, cli):
    text = "training: {checkpoints: [4]}\nanalyses: {double: {type: toy_double}}\nsweep: {seed: [0, 1]}"
    lab.run(text, store="first")
    assert cli("export", "toy", "--store", "first", "-o", bucket).status == 0
    assert counts(lab.run(text)) == (0, 0, 0)
    assert cli("export", "toy", "-o", "back").status == 0
    lab.assert_same_results("first", "back")
    assert ms.load_run("back", "toy", seed=1).model_at(4)


def test_a_store_of_the_first_format_exports(cli, tmp_path):
    released = ms.open_store(Path(__file__).parents[1] / "fixtures" / "store-format-1")
    for number, name in enumerate(released.experiments()):
        assert cli("export", name, "--store", released.url, "-o", tmp_path / str(number)).status == 0
        assert ms.open_store(tmp_path / str(number)).tree(name).identical(released.tree(name))


def test_a_queried_dataset_carries_its_spec_and_versions(lab, cli):
    lab.run("task: {gain: 3}")
    assert cli("query", "toy", "-o", "table.nc").status == 0
    about = xr.load_dataset("table.nc").attrs
    assert json.loads(about["spec"])["task"]["gain"] == 3
    assert json.loads(about["versions"])["modelsys"] == ms.__version__
