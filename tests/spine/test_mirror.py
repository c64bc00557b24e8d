"""A search that is submitted to a head which cannot see the project."""

import shutil
import sys
from contextlib import chdir, contextmanager
from pathlib import Path

import pytest
from spine.test_processes import SEARCH

import modelsys as ms
from modelsys.engine.executors.folder import LaunchFolder, input_files
from modelsys.engine.launch import Options, execute
from modelsys.engine.mirror import Command, pack, unpacked
from modelsys.engine.worker import Launch, do_job
from modelsys.storage.store import locate_store


class ThroughTheStore:
    """As on a cluster, a job is what its file says."""

    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def open(self, *_):
        with self.folder.held():
            yield []

    def work(self, queue):
        worker = LaunchFolder(self.folder.url, self.folder.id)
        while job := queue.take():
            self.folder.put("next", [job])
            queue.finish(job, do_job(worker.get("next")[0], worker.store.stages, worker.launch()))


@pytest.mark.parametrize("is_absolute", [False, True])
def test_it_gives_what_it_would_at_home_and_records_the_paths_of_home(lab, cli, monkeypatch, is_absolute):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (project := lab.folder / "project").mkdir()
    for name in ("base.yaml", "toy_parts.py"):
        shutil.move(name, project)
    (project / "two.txt").write_text("2")
    data = project / "two.txt" if is_absolute else "two.txt"
    (project / "parent.yaml").write_text("extends: base.yaml\ntask: {gain: 3}")
    (project / "toy.yaml").write_text(
        f"extends: base.yaml\nmodel.from: {{spec: parent.yaml}}\nsearch: {SEARCH}"
    )
    with chdir(project):
        command = Command("toy.yaml", "laptop", [f"task.data={data}"], [], False)
        ms.run("toy.yaml", set=command.settings, store="../whole", executor="local", progress=False)
        work = command.work(locate_store(lab.location))
        inputs = input_files(work.experiments, work.first_jobs)
        pack(
            command,
            inputs,
            folder := LaunchFolder.create(work.store, Launch(id=work.id), work.experiments, inputs),
        )

    project.rename("away")
    with unpacked(folder) as (work, homeward):
        assert not execute(work, Options(progress=False), ThroughTheStore(homeward)).failures
    assert homeward.mirror and not Path(homeward.mirror).exists()
    assert not any(homeward.mirror.encode() in lab.store.backend.read(name) for name in lab.files(""))
    lab.assert_same_results("results", "whole")

    Path("away").rename(project)
    assert lab.store.view("toy").submission.spec_file == "../project/toy.yaml"
    assert cli("best", "toy", "-o", "best.yaml").status == 0
    assert "0 trained, 0 analysed, 0 failed" in cli("run", "best.yaml").out
