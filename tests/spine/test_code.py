"""Code is an input: whatever is edited, and whenever, no old number passes for a new one."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from spine.lab import counts

import modelsys as ms
from modelsys.errors import ModelsysWarning

ROOT = Path(__file__).parents[2]
ANALYSIS = """
import modelsys as ms
{head}

@ms.register("probe")
class Probe(ms.Analysis):
    outputs = {{"found": ms.Variable("what the code gives")}}

    def measure(self, run):
        {body}
"""


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def probe(head="", body="return {'found': VALUE}"):
    return ANALYSIS.format(head=head, body=body)


def probed(lab, plugin, **options):
    summary = lab.run(
        {"plugins": ["toy_parts.py", plugin], "analyses": {"probe": {"type": "probe"}}}, **options
    )
    assert not summary.failures
    return summary.trained, lab.store.load("toy", "probe")["found"].item()


def python(code, **environment):
    outcome = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout.splitlines()


READS_DATA = "from pathlib import Path\nDATA = Path(__file__).parent / 'data' / 'value.txt'"
LAYOUTS = {
    "module": ("kit", "kit.py", {"kit.py": probe("VALUE = 1.0")}),
    "helper": ("kit.py", "aid.py", {"kit.py": probe("from aid import VALUE"), "aid.py": "VALUE = 1.0"}),
    "helper's helper": (
        "code/kit.py",
        "code/deep/end.py",
        {"code/kit.py": probe("from aid import *"), "code/aid.py": "from deep.end import VALUE"}
        | {"code/deep/end.py": "VALUE = 1.0"},
    ),
    "late import": (
        "kit.py",
        "aid.py",
        {"kit.py": probe(body="import aid; return {'found': aid.VALUE}"), "aid.py": "VALUE = 1.0"},
    ),
    "extended path": (
        "kit.py",
        "far/aid.py",
        {
            "kit.py": probe("import sys\nsys.path.append('far')\nfrom aid import VALUE\nsys.path.pop()"),
            "far/aid.py": "VALUE = 1.0",
        },
    ),
    "package data": (
        "kit",
        "kit/data/value.txt",
        {
            "kit/__init__.py": probe(READS_DATA, "return {'found': float(DATA.read_text())}"),
            "kit/data/value.txt": "1.0",
        },
    ),
}


@pytest.mark.parametrize(("plugin", "edited", "files"), LAYOUTS.values(), ids=LAYOUTS)
def test_an_edit_anywhere_in_the_users_code_is_seen_in_a_live_process(lab, plugin, edited, files):
    write(files)
    assert probed(lab, plugin) == (1, 1)
    file, before = Path(edited), Path(edited).stat()
    file.write_text(file.read_text().replace("1.0", "2.0"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # Bytecode would pass for current.
    assert probed(lab, plugin) == (0, 2)
    assert lab.store.load("toy", "probe", submission=0)["found"] == 1


def test_a_module_that_no_statement_imports_is_refused_and_not_ignored(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    write(
        {
            "kit.py": probe("import importlib", "importlib.import_module('a' + 'id2'); return {}"),
            "aid2.py": "",
        }
    )
    (failure,) = lab.run("plugins: [toy_parts.py, kit.py]\nanalyses: {p: {type: probe}}").failures
    assert "'aid2' was not read with the plug-ins" in failure


def test_a_file_that_only_patches_counts_for_every_stage(lab):
    write({"patch.py": "import toy_parts\ntoy_parts.OFFSET = 1.0"})
    lab.run("plugins: [toy_parts.py, patch.py]")
    write({"patch.py": "import toy_parts\ntoy_parts.OFFSET = 2.0"})
    with pytest.raises(ms.ModelsysError, match="has been edited"):
        lab.run("plugins: [toy_parts.py, patch.py]")


def test_a_listed_file_and_an_import_of_it_are_one_module(lab):
    write({"kit.py": probe("import toy_parts", "return {'found': isinstance(run.task, toy_parts.Toy)}")})
    assert probed(lab, "kit.py") == (1, True)


def test_what_collects_in_a_package_is_no_edit(lab):
    write({"kit/__init__.py": probe("VALUE = 1.0")})
    probed(lab, "kit")
    write({"kit/.DS_Store": "", "kit/next.yaml": "plugins: [kit]", "kit/out/modelsys-store.json": "{}"})
    assert counts(ms.run("toy.yaml")) == (0, 0, 0)


def test_the_sessions_own_import_is_left_as_it_was(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    write({"mine.py": probe("VALUE = 1.0")})
    module = importlib.import_module("mine")
    write({"mine.py": probe("VALUE = 20.0")})
    assert probed(lab, "mine") == (1, 20)
    assert sys.modules.pop("mine") is module


def test_a_spec_and_its_parent_may_each_have_their_own_type_of_one_name(lab):
    lab.write(name="parent")
    write({"other/toy_parts.py": Path("toy_parts.py").read_text().replace("run.task.gain * ", "50 * ")})
    lab.run("plugins: [other/toy_parts.py]\nmodel: {from: {spec: parent.yaml}}")
    assert counts(ms.run("parent.yaml")) == (0, 1, 0)
    assert [lab.store.load(name, "score")["value"] for name in ("parent", "toy")] == [1, 50]
    with pytest.raises(ms.ModelsysError, match=r"both .* register the task 'toy'"):
        lab.load("plugins: [toy_parts.py, other/toy_parts.py]")


SCRIPT = """
import functools, numpy as np, torch
import modelsys as ms
CONSTANT, TABLE, CALLS = 1.0, {"a": np.array([1.0]), "b": torch.tensor(1.0), "c": {1.0, "x"}}, []
UNUSED = 5.0
@functools.cache
def helper(scale=1.0): return scale * 1.0
class Aid:
    size = 1.0
@ms.register("scripted")
class Scripted(ms.Analysis):
    outputs = {"found": ms.Variable("a sum")}
    LEVEL = 1.0
    @property
    def height(self): return 1.0
    @staticmethod
    def fixed(): return 1.0
    def measure(self, run):
        CALLS.append(run.task.seed)
        tabled = TABLE["a"][0] + TABLE["b"].item() + sum(each for each in TABLE["c"] if each != "x")
        return {"found": CONSTANT + tabled + helper() + Aid().size + self.LEVEL + self.height + self.fixed()}
"""


def test_a_scripts_class_is_known_by_all_that_it_uses(lab):
    def outcome(script=None):
        if script:
            exec(script, {"__name__": "__main__"})
        summary = lab.run("analyses: {probe: {type: scripted}}")
        return summary.analysed, lab.store.load("toy", "probe")["found"].item()

    assert outcome(SCRIPT) == (2, 9)
    assert outcome() == (0, 9)  # The list of calls has grown, and that is no edit.
    assert outcome(SCRIPT.replace("5.0", "6.0")) == (0, 9)
    pieces = SCRIPT.split("1.0")
    for number in range(1, len(pieces)):
        assert outcome("1.0".join(pieces[:number]) + "2.0" + "1.0".join(pieces[number:])) == (1, 10), number


@pytest.mark.system
def test_a_local_edit_to_modelsys_is_treated_as_a_plug_ins_is(lab):
    for folder in ("analyses", "cli", "engine", "registry", "specs", "storage"):
        shutil.copytree(ROOT / folder, f"modelsys/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    for file in [*ROOT.glob("*.py"), *ROOT.glob("*.pyi")]:
        shutil.copy(file, "modelsys")
    lab.write("sweep: {seed: [0]}")
    attempt = """
import modelsys as ms, pathlib, warnings
warnings.showwarning = lambda message, *_: print(message)
def attempt(action):
    try: print(action())
    except ms.ModelsysError as error: print(error)
def edit(file, old, new):
    file = pathlib.Path("modelsys", file)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
run = lambda **options: attempt(lambda: ms.run("toy.yaml", executor="local", progress=False, **options))
"""
    first, reworded, live = python(
        attempt
        + """
run()
edit("registry/training/gradient.py", "The one gradient loop.", "Reworded.")
run()
edit("registry/streams.py", "digest_size=8", "digest_size=7")
run()
"""
    )
    assert ("1 trained" in first, "0 trained" in reworded, "Start it again" in live) == (True, True, True)
    refusal, unloaded = python(
        attempt
        + f"run()\nattempt(lambda: ms.load_run('results', 'toy'))\nedit('__init__.py', {ms.__version__!r}, '99')"
    )
    assert ("--refresh" in refusal, "keep_stale=True" in unloaded) == (True, True)
    upgraded, caution = python(
        attempt + "run(set={'sweep.seed': [0, 1]})\nms.open_store().load('toy', 'training')"
    )
    assert "1 trained" in upgraded
    assert f"results mix releases of modelsys: 1 by {ms.__version__}, 1 by 99" in caution


def test_load_run_refuses_edited_code_and_runs_the_stored_copy_if_told_to(lab):
    lab.run()
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 3.0")

    def offset(**options):
        batch = ms.load_run("results", "toy", **options).task.sample(1, ms.Run().rng)
        return round((batch["target"] / batch["signal"]).mean().item() - 1)

    with pytest.raises(ms.ModelsysError, match="trust_code=True"):
        offset()
    assert (offset(trust_code=True), offset(keep_stale=True)) == (0, 3)
    (copy,) = Path("results/code").glob("*/toy_parts.py")
    copy.write_text("raise SystemExit")
    with pytest.raises(ms.ModelsysError, match=r"stored code .* is damaged"):
        offset(trust_code=True)


def test_load_run_follows_a_project_that_has_moved_and_minds_its_inputs(lab, tmp_path_factory, monkeypatch):
    write({"data/two.txt": "2", "kit.py": probe("VALUE = 1.0")})
    lab.run("plugins: [toy_parts.py, kit.py]\ntask: {data: data/two.txt}\nanalyses: {p: {type: probe}}")
    write({"kit.py": "An edit to an analysis does not concern the model."})
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    moved = lab.folder.rename(Path.cwd() / "moved")
    assert ms.load_run("moved/results", "toy").task.data == moved / "data" / "two.txt"
    write({"moved/data/two.txt": "3"})
    with pytest.raises(ms.ModelsysError, match=r"two\.txt has changed"):
        ms.load_run("moved/results", "toy")


def test_code_in_a_store_never_runs_untrusted(lab):
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 0.0\nPath('ran').touch()")
    lab.run()
    for name in ("ran", "toy_parts.py"):
        Path(name).unlink()
    (submission,) = Path("results/experiments").glob("*/*.json")
    (copy,) = lab.folder.glob("results/code/*/toy_parts.py")
    submission.write_text(submission.read_text().replace(str(lab.folder / "toy_parts.py"), str(copy)))
    with pytest.raises(ms.ModelsysError, match="trust_code=True"):
        ms.load_run("results", "toy")
    assert not Path("ran").exists()


def test_every_command_says_when_results_mix_code_or_devices(lab, cli, monkeypatch):
    text = "claims: {c: {says: x, value: {of: training.final_loss}, expect: {above: 0}}}\nsweep: {seed: %s}"
    lab.run(text % [0])
    assert "caution" not in lab.store.load("toy", "training").attrs
    lab.edit_plugin("OFFSET = 0.0", "OFFSET = 3.0")
    monkeypatch.setattr("modelsys.engine.compute.Computation.device", "cpu:0")
    lab.run(text % [0, 1], keep_stale=True)
    with pytest.warns(ModelsysWarning, match="results mix"):
        assert "1 by cpu, 1 by cpu:0" in lab.store.load("toy", "training").attrs["caution"]
    for command in (
        ["query", "toy"],
        ["status"],
        ["check", "toy.yaml", "--keep-stale"],
        ["run", "toy.yaml", "--keep-stale"],
    ):
        said = cli(*command).err
        assert (said.count("warning: toy: results mix devices"), said.count("results mix code: 1 of 4")) == (
            1,
            1,
        )
    cli("report")
    assert "results mix devices" in Path("report.html").read_text()
    assert "`check --keep-stale`" in cli("check", "toy.yaml").err
    versions = lab.store.view("toy").submission.provenance["versions"]
    assert {"scikit-learn", "transformers"} <= versions.keys()


def test_a_project_of_release_0_1_opens_whole_and_computes_nothing_again(lab, cli):
    """The fixture is never regenerated. It has a file plug-in, a package with data and a helper, and a script."""
    shutil.copytree(ROOT / "tests" / "fixtures" / "project-0.1.0", ".", dirs_exist_ok=True)
    store = lab.store
    assert store.load("first", "constant")["value"].values.tolist() == [3.5, 3.5]
    assert store.load("first", "alike", "cka", where={"first_seed": 1})["cka"].shape == (1, 2)
    assert ms.load_run(store, "first", seed=1).model.readout.weight.shape == (1, 2)
    assert counts(ms.run("first.yaml")) == (0, 0, 0)
    with pytest.warns(ModelsysWarning, match="repeated their parent's batches"):
        assert counts(ms.run("second.yaml")) == (0, 0, 0)
    assert python("import runpy; runpy.run_path('script.py', run_name='__main__')") == [
        "1 runs: 0 trained, 0 analysed, 0 failed"
    ]
    assert json.loads(Path("results/modelsys-store.json").read_text()) == {"format": 3}
    assert "0 folders" in cli("gc", "--superseded").out

    write({"offsets.py": "OFFSET = 1.5"})  # From now on, such an edit is noticed.
    assert counts(ms.run("first.yaml", executor="local")) == (0, 2, 0)
    with pytest.warns(ModelsysWarning, match="mix releases"):
        assert store.load("first", "constant")["value"].values.tolist() == [4.5, 4.5]
    assert store.load("first", "constant", submission=0)["value"].values.tolist() == [3.5, 3.5]
    write({"parts.py": Path("parts.py").read_text().replace("2.0", "3.0")})
    with pytest.raises(ms.ModelsysError, match="keep_stale=True"):
        ms.load_run(store, "first", seed=1)


def test_a_project_of_release_0_2_opens_whole_and_computes_nothing_again(lab, cli):
    """The fixture is never regenerated. `loaded.json` is what that release loaded from it."""
    shutil.copytree(ROOT / "tests" / "fixtures" / "project-0.2.0", ".", dirs_exist_ok=True)
    loaded = json.loads(Path("loaded.json").read_text())

    def assert_whole(location, names):
        for title in names:
            name, number = title.split()
            for stage, variables in loaded[title].items():
                found = ms.open_store(location).load(name, stage, submission=int(number))
                np.testing.assert_equal({each: found[each].values.tolist() for each in variables}, variables)

    assert_whole("results", loaded)
    assert [counts(ms.run(name)) for name in ("longer.yaml", "tuning.yaml")] == [(0, 0, 0)] * 2
    assert cli("gc", "--delete").out.startswith("0 folders")
    assert_whole("results", loaded)
    assert cli("export", "tuning", "-o", "shared").status == 0
    assert_whole("shared", ["tuning 0"])
    assert not list(Path("shared").rglob("number.txt"))
    for store, trust_code in [("results", False), ("results", True), ("shared", True)]:
        run = ms.load_run(store, "tuning", trial=0, trust_code=trust_code)
        assert 3 * run.model.readout.weight.sum().item() == loaded["tuning 0"]["weighed"]["value"][0]


def test_a_packages_data_is_kept_once_and_collected_with_its_last_code(lab, anywhere, cli):
    write(LAYOUTS["package data"][2])
    for edit in ("# One.", "# Two."):
        write({"kit/__init__.py": LAYOUTS["package data"][2]["kit/__init__.py"] + edit})
        probed(lab, "kit")
    assert (len(lab.files("value.txt")), len(lab.files("__init__.py"))) == (1, 2)
    write({"kit/data/value.txt": "2.0"})
    probed(lab, "kit", refresh=True)
    cli("gc", "--superseded", "--delete")
    assert (len(lab.files("value.txt")), len(lab.files("__init__.py"))) == (1, 1)
    assert cli("export", "toy", "-o", "shared", "--inputs").status == 0
    assert [file.read_text() for file in Path("shared").rglob("value.txt")] == ["2.0"]
    assert ms.load_run(lab.location, "toy", trust_code=True).model
