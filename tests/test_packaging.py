import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import grimp

import modelsys as ms
from modelsys import parts
from modelsys.registry.component import catalogue, is_shipped

ROOT = Path(__file__).parents[1]
SOURCE = ("analyses", "cli", "engine", "registry", "specs", "storage")


def test_the_package_list_is_complete():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {file.parent.relative_to(ROOT) for top in SOURCE for file in (ROOT / top).rglob("*.py")}
    assert set(listed) == {"modelsys", *(".".join(["modelsys", *folder.parts]) for folder in folders)}


def test_every_shipped_component_has_a_short_path():
    shipped = {cls for named in catalogue().values() for cls in named.values() if is_shipped(cls)}
    assert shipped <= {getattr(parts, name) for name in parts.__all__}


def test_every_public_name_resolves_and_none_is_imported_early():
    assert all(getattr(ms, name).__doc__ for name in ms.__all__)
    script = "import sys, modelsys; assert not {'torch', 'ray', 'xarray'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_imports_that_the_docs_of_0_1_showed_still_work():
    shown = {
        "analyses.general.dimensionality": "Dimensionality",
        "analyses.grids.decoding": "DecodingError",
        "analyses.grids.fields": "border_score",
        "analyses.grids.maps": "rate_maps square_edges",
        "analyses.grids.periods": "period",
        "analyses.grids.scores": "grid_scores",
        "analyses.ibl.beliefs": "belief_plane coupling",
        "registry.models.clustering.likelihoods": "Gaussian",
        "registry.models.language.transformer": "Transformer",
        "registry.models.recurrent": "RNN",
        "registry.tasks.compositional.task": "Compositions",
        "registry.tasks.ibl.recordings": "read_trials",
        "registry.tasks.modcog.dataset": "ModCogDataset",
        "registry.tasks.modcog.task": "ModCog",
        "registry.tasks.navigation.path_integration": "PathIntegration",
        "registry.training.gradient": "Gradient",
        "registry.tasks.language": "LanguageTask Tokens document_batch",
    }
    for module, names in shown.items():
        assert set(names.split()) <= set(dir(import_module(f"modelsys.{module}")))


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("modelsys", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 300
