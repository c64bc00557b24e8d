"""What every shipped component, and every shipped spec, must satisfy."""

import pkgutil
from importlib import import_module

import attrs
import pytest
from downloads import download_marks

from modelsys.registry.component import _shipped_modules, catalogue, is_shipped, spec_fields
from modelsys.registry.variables import Variable
from modelsys.specs.experiment import load_experiments
from modelsys.specs.keys import identity
from modelsys.specs.reference import docstring
from modelsys.specs.runs import STAGE_KEYS
from modelsys.specs.source import from_file, scales_of, shipped
from modelsys.specs.structure import describe, rebuild
from modelsys.specs.sweep import Sweep
from modelsys.storage.submission import RESERVED

COMPONENTS = [cls for named in catalogue().values() for cls in named.values() if is_shipped(cls)]
# A spec is checked against its models' own files. These two are gated or not on every mirror of the hub.
STAND_INS = {
    ("shattering/months", "paper"): {
        f"sweep.architecture.cases.{case}.model.name": "HuggingFaceTB/SmolLM2-135M"
        for case in ("llama3", "mamba")
    }
}


@pytest.mark.parametrize("cls", COMPONENTS, ids=lambda cls: f"{cls.kind}-{cls.type_name}")
def test_component(cls):
    fields = spec_fields(cls)
    assert docstring(cls)
    assert all(field.metadata.get("doc") for field in fields)
    assert not {field.name for field in fields} & {"type", *(STAGE_KEYS if cls.kind == "analysis" else ())}
    for declared in filter(
        lambda each: isinstance(each, dict), map(vars(cls).get, ("outputs", "metrics", "terms"))
    ):
        for name, variable in declared.items():
            assert isinstance(variable, Variable)
            assert name.isidentifier()
            assert not {name, *variable.dims} & {*RESERVED}
    if all(field.default is not attrs.NOTHING for field in fields):
        assert identity(rebuild(describe(cls()), cls)) == identity(cls())


def test_reading_the_source_finds_every_component():
    for top in map(import_module, ("modelsys.registry", "modelsys.analyses")):
        for module in pkgutil.walk_packages(top.__path__, f"{top.__name__}."):
            if "-" not in module.name:  # The native library's builds are no modules.
                import_module(module.name)
    for cls in (cls for named in catalogue().values() for cls in named.values() if is_shipped(cls)):
        assert cls.__module__ in _shipped_modules()[cls.type_name]


def shipped_scales():
    for name, file in shipped().items():
        for scale in scales_of(file):
            marks = [*download_marks(file, scale), *([] if scale == "quick" else [pytest.mark.system])]
            yield pytest.param(name, scale, marks=marks, id=f"{name}@{scale}")


@pytest.mark.parametrize(("name", "scale"), list(shipped_scales()))
def test_shipped_spec_is_valid(name, scale):
    source = from_file(shipped()[name], scale)
    assert source.data["description"]
    assert "seed" in Sweep(source.data).by_name
    assert load_experiments(name, scale, STAND_INS.get((name, scale), {}))[0].stages
