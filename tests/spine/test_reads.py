"""What the user's code reads is an input: however it is read, no old number passes for a new one."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
import torch
import xarray as xr
from safetensors.torch import save_file
from spine.lab import counts
from spine.test_code import probe, probed, write
from spine.test_failures import interrupt_at

import modelsys as ms
from modelsys.errors import ModelsysWarning


def text(gain):
    write({"data/gain.txt": str(gain)})


def netcdf(gain):
    xr.Dataset({"gain": gain}).to_netcdf("gain.nc")


def parquet(gain):
    xr.Dataset({"gain": ("row", [gain])}).to_dataframe().to_parquet("gain.parquet")


def database(gain):
    with closing(sqlite3.connect("gain.db")) as connection:
        connection.execute(f"pragma user_version = {gain}")


def files(gain):
    write({f"data/{number}.txt": "" for number in range(gain)})


def tensors(gain):
    save_file({"gain": torch.tensor(gain)}, "gain.safetensors")


def dataset(gain):
    Path("table").mkdir(exist_ok=True)
    xr.Dataset({"gain": ("row", [gain])}).to_dataframe().to_parquet("table/part.parquet")


def link(gain):
    write({f"{gain}.txt": str(gain)})
    Path("link").unlink(missing_ok=True)
    Path("link").symlink_to(f"{gain}.txt")


def raw(gain):
    Path("gain.bin").write_bytes(bytes([gain] * gain))


def code(gain):
    write({"config.py": f"GAIN = {gain}"})


def optional(gain):
    write({"extra": ""} if gain > 1 else {})


def variable(gain):
    os.environ["GAIN"] = str(gain)


READ = "float(Path('data/gain.txt').read_text())"
# What stands at the top of the plug-in, the value that it gives, and what sets that value.
WAYS = {
    "open": ("", READ, text),
    "at import": (f"GAIN = {READ}", "GAIN", text),
    "beside __file__": ("", "float((Path(__file__).parent / 'data' / 'gain.txt').read_text())", text),
    "numpy": ("import numpy", "numpy.loadtxt('data/gain.txt')", text),
    "a thread": (
        "import numpy\nfrom concurrent.futures import ThreadPoolExecutor as Pool",
        "Pool().submit(numpy.loadtxt, 'data/gain.txt').result()",
        text,
    ),
    "xarray": ("import xarray", "xarray.load_dataset('gain.nc', engine='netcdf4')['gain'].item()", netcdf),
    "netCDF4": ("from netCDF4 import Dataset", "Dataset('gain.' + 'nc')['gain'][...].item()", netcdf),
    "pyarrow": ("import pyarrow.parquet as pq", "pq.read_table('gain.parquet')['gain'][0].as_py()", parquet),
    "sqlite": (
        "import sqlite3",
        "sqlite3.connect('gain.db').execute('pragma user_version').fetchone()[0]",
        database,
    ),
    "sqlite by address": (
        "import sqlite3",
        "sqlite3.connect('file:gain.db?mode=ro', uri=True).execute('pragma user_version').fetchone()[0]",
        database,
    ),
    "safetensors": (
        "from safetensors.torch import load_file",
        "load_file('gain.safetensors')['gain']",
        tensors,
    ),
    "a folder as a table": ("import pandas", "pandas.read_parquet('table')['gain'][0]", dataset),
    "a resolved link": ("", "int(Path('link').resolve().read_text())", link),
    "a size": ("", "os.path.getsize('gain.bin')", raw),
    "memmap": ("import numpy", "numpy.memmap('gain.bin')[0]", raw),
    "listdir": ("", "len(os.listdir('data'))", files),
    "iterdir": ("", "len(list(Path('data').iterdir()))", files),
    "glob": ("import glob", "len(glob.glob('data/*.txt'))", files),
    "rglob": ("", "len(list(Path('data').rglob('*.txt')))", files),
    "runpy": ("import runpy", "runpy.run_path('config.py')['GAIN']", code),
    "a file that appears": ("", "1 + Path('extra').exists()", optional),
    "a variable": ("", "int(os.getenv('GAIN'))", variable),
    "a variable with a default": ("GAIN = os.environ.setdefault('GAIN', '1')", "int(GAIN)", variable),
}


def plugin(head, value):
    write({"kit.py": probe(f"import os\nfrom pathlib import Path\n{head}", f"return {{'found': {value}}}")})


def analysed(lab, **options):
    spec = {
        "plugins": ["toy_parts.py", "kit.py"],
        "analyses": {"probe": {"type": "probe"}},
        "training.steps": 1,
    }
    return lab.run(spec | options.pop("spec", {}), **options).analysed


@pytest.mark.parametrize(("head", "value", "put"), WAYS.values(), ids=WAYS)
def test_a_change_to_what_is_read_is_seen_and_nothing_else_is(lab, monkeypatch, head, value, put):
    monkeypatch.setenv("GAIN", "")
    plugin(head, value)
    put(1)
    assert analysed(lab) == 2
    write({"unrelated.txt": "", "data/.DS_Store": ""} if "dir" not in value else {})
    assert analysed(lab) == 0
    put(2)
    analysed(lab, keep_stale="environ." in head)  # A module that sets a variable counts for the training too.
    assert lab.store.load("toy", "probe")["found"] == 2


@pytest.mark.parametrize(
    "head",
    [
        f"import functools\n@functools.cache\ndef gain(): return {READ}",
        "import functools, os\n@functools.cache\ndef gain(): return 1 + os.path.exists('data/two')",
        f"KEPT = {{}}\ndef gain():\n    if not KEPT: KEPT[0] = {READ}\n    return KEPT[0]",
    ],
)
def test_a_read_that_is_cached_counts_for_later_runs_but_not_for_their_trainings(lab, head):
    write({"toy_parts.py": Path("toy_parts.py").read_text() + probe(head, "return {'found': gain()}")})
    for gain, work in [(1, (3, 6, 0)), (2, (0, 3, 0))]:
        text(gain)
        write({"data/two": ""} if gain == 2 else {})
        spec = {"analyses": {"probe": {"type": "probe"}}, "sweep": {"seed": [0, 1, 2]}, "training.steps": 1}
        assert counts(lab.run(spec)) == work
        assert lab.store.load("toy", "probe")["found"].values.tolist() == [gain] * 3


def test_a_cache_that_is_rebuilt_by_its_age_hides_no_edit(lab):
    head = f"""import torch
def gain():
    if not os.path.exists('kept.pt') or os.path.getmtime('kept.pt') < os.path.getmtime('data/gain.txt'):
        torch.save(torch.tensor({READ}), 'kept.pt')
    return torch.load('kept.pt')"""
    plugin(head, "gain()")
    for gain in (1, 2, 3):
        text(gain)
        analysed(lab)
        assert lab.store.load("toy", "probe")["found"] == gain
        assert analysed(lab) == 0
        analysed(lab, refresh=True)  # This time the code does not open the source.
        os.utime("kept.pt", (0, 0))


def test_what_the_code_writes_is_no_input(lab):
    head = """
import tempfile, torch
def work():
    with open('log', 'a') as log: log.write('.')
    Path('out').mkdir(exist_ok=True)
    torch.save(torch.tensor(os.getpid()), 'out/dump.pt')
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, 'a').write_text('1')
        return len(os.listdir(folder)) * int(Path(folder, 'a').read_text())
"""
    plugin(head, "work()")
    assert analysed(lab, spec={"sweep": {"seed": [0, 1]}}) == 4
    shutil.rmtree("out")
    assert analysed(lab, spec={"sweep": {"seed": [0, 1]}}) == 0


def test_what_cannot_be_seen_counts_as_changed(lab, cli):
    plugin("import subprocess", "float(subprocess.check_output(['cat', 'data/gain.txt']))")
    claims = {"claims": {"c": {"says": "x", "value": {"of": "probe.found"}, "expect": {"above": 1}}}}
    for gain in (1, 2):
        text(gain)
        analysed(lab, spec=claims)
        assert lab.store.load("toy", "probe")["found"] == gain
    assert "runs another program" in cli("check", "toy.yaml").err
    assert cli("check", "toy.yaml", "--keep-stale").status == 0


@pytest.fixture
def reading_task(lab):
    lab.edit_plugin("else 1) + OFFSET", f"else 1) + {READ}")
    text(1)
    return lab


def test_a_training_whose_input_has_changed_is_refused_by_name_and_never_continued(reading_task):
    lab = reading_task
    lab.run("training.steps: 4")
    lab.run("training.steps: 8")
    text(2)
    with pytest.raises(ms.ModelsysError, match=r"data/gain\.txt has changed.*--refresh"):
        lab.run("training.steps: 8")
    with pytest.raises(ms.ModelsysError, match=r"data/gain\.txt has changed"):
        ms.load_run("results", "toy")
    lab.run("training.steps: 8", keep_stale=True)
    with pytest.warns(ModelsysWarning, match="mix code"):
        lab.store.load("toy", "training")
    for store in ("results", "empty"):
        lab.run("training.steps: 12", store=store)
    lab.assert_same_results("results", "empty")


def test_saved_progress_does_not_outlive_a_change_to_its_input(reading_task, monkeypatch):
    spec = "resources: {resume_seconds: 0}"
    interrupt_at(monkeypatch, 10)
    with pytest.raises(KeyboardInterrupt):
        reading_task.run(spec)
    text(2)
    for store in ("results", "empty"):
        reading_task.run(spec, store=store)
    reading_task.assert_same_results("results", "empty")


def test_a_copy_of_a_project_is_judged_by_its_own_files(lab, tmp_path_factory, monkeypatch):
    plugin(*WAYS["beside __file__"][:2])
    text(1)
    analysed(lab)
    monkeypatch.chdir(shutil.copytree(lab.folder, tmp_path_factory.mktemp("other") / "copy"))
    assert counts(ms.run("toy.yaml")) == (0, 0, 0)
    text(2)
    assert counts(ms.run("toy.yaml")) == (0, 1, 0)


def test_no_value_is_stored_and_no_folder_is_exported(lab, cli, monkeypatch):
    monkeypatch.setenv("GAIN", "open sesame")
    write({"data/gain.txt": "open sesame"})
    plugin("", "len(os.environ['GAIN']) + len((Path.cwd() / 'data/gain.txt').read_text())")
    analysed(lab)
    assert "also opened gain.txt" in cli("export", "toy", "-o", "shared").err
    for folder, private in [("results", b"sesame"), ("shared", lab.folder.name.encode())]:
        assert not [
            file for file in Path(folder).rglob("*") if file.is_file() and private in file.read_bytes()
        ]


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_library_counts_by_its_version_or_else_by_its_code(lab, monkeypatch, is_installed):
    site = Path("site")
    monkeypatch.syspath_prepend(lab.folder / site)
    plugin("import labtools", "labtools.GAIN")
    for gain in (1, 22):
        shutil.rmtree(site, ignore_errors=True)
        mark = f"labtools-{gain}.dist-info/METADATA" if is_installed else "labtools/kernel.so"
        write(
            {
                site / "labtools/__init__.py": f"GAIN = {gain}",
                site / mark: f"Name: labtools\nVersion: {gain}\n",
            }
        )
        os.utime(site, (gain, gain))
        sys.path_importer_cache.clear()
        __import__("labtools")
        assert probed(lab, "kit.py")[1] == gain
        del sys.modules["labtools"]


@pytest.mark.parametrize(
    "patch", ["toy_parts.OFFSET = {}", "def fix():\n    setattr(toy_parts, 'OFFSET', {})\nfix()"]
)
def test_a_file_that_patches_counts_for_every_stage_even_if_it_has_a_class(lab, patch):
    write({"patch.py": "import toy_parts\nclass Layer: pass\n" + patch.format(1)})
    lab.run("plugins: [toy_parts.py, patch.py]")
    write({"patch.py": "import toy_parts\nclass Layer: pass\n" + patch.format(2)})
    with pytest.raises(ms.ModelsysError, match="has been edited"):
        lab.run("plugins: [toy_parts.py, patch.py]")


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    ("cell", "value", "is_comparable"),
    [
        (
            "scaled = torch.jit.CompilationUnit('def f(x): return x * GAIN\\n').f",
            "scaled(torch.ones(()))",
            True,
        ),
        ("scaled = types.MappingProxyType({'gain': GAIN})", "scaled['gain']", True),
        ("def scaled(): return scaled.gain\nscaled.gain = GAIN", "scaled()", True),
        ("scaled = memoryview(bytes([GAIN]))", "scaled[0]", False),
    ],
)
def test_a_notebooks_globals_count_even_if_they_cannot_be_copied(lab, cell, value, is_comparable):
    namespace = {"__name__": "__main__", "torch": torch}
    exec(probe("import types", f"return {{'found': float({value})}}").replace("probe", "celled"), namespace)
    for gain in (1, 2):
        exec(cell.replace("GAIN", str(gain)), namespace)
        lab.run("analyses: {a: {type: celled}}")
        assert lab.store.load("toy", "a")["found"] == gain
    assert lab.run("analyses: {a: {type: celled}}").analysed == (not is_comparable)


def test_a_sweep_on_ray_reads_what_a_local_one_does(lab, monkeypatch):
    monkeypatch.setenv("GAIN", "10")
    plugin("", f"{READ} + {WAYS['beside __file__'][1]} + {WAYS['a variable'][1]}")
    text(1)
    seeds = {"sweep": {"seed": [0, 1]}}
    assert analysed(lab, spec=seeds, executor="ray", cpus=1) == 4
    assert analysed(lab, spec=seeds, store="local") == 4
    lab.assert_same_results("results", "local")
    assert analysed(lab, spec=seeds) == 0
    text(2)
    assert analysed(lab, spec=seeds) == 2
    assert lab.store.load("toy", "probe")["found"].values.tolist() == [14, 14]
