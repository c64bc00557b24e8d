"""The page on token tasks, and its three examples, with short trainings."""

import re
import shlex
from pathlib import Path

import jsonschema
import pytest

import modelsys as ms
from modelsys.specs.document import read
from modelsys.specs.experiment import load_experiments
from modelsys.specs.json_schema import spec_schema

ROOT = Path(__file__).parents[2]
SHORT = {"training.steps": 4, "training.checkpoints": [2, 4], "claims": None}
EXAMPLES = {
    "grokking": {"training.evaluate_at": [1]},
    "induction-heads": {"task.size": 200},
    "scaling": {"task.size": 7000, "task.evaluated_rows": 100},
}


@pytest.mark.system
def test_the_page(lab, cli):
    text = (ROOT / "docs" / "tokens.md").read_text()
    for name, code in re.findall(r"as `(\w+\.\w+)`:\n\n```\w+\n(.*?)^```", text, re.S | re.M):
        Path(name).write_text(re.sub(r"\b2000\b", "6", code))
    for line in re.findall(r"^modelsys [^#\n]*", text, re.M):
        words = shlex.split(line)[1:]
        outcome = cli(*words, *(["--executor", "local"] if words[0] == "run" else []))
        assert outcome.status == 0, outcome
    law = lab.store.load("sizes", "law")
    assert law["exponent_low"] < law["exponent"] < min(0, law["exponent_high"])


@pytest.mark.system
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_draws_its_figures(lab, cli, name):
    file = ROOT / "examples" / name / f"{name}.yaml"
    jsonschema.validate(read(file), spec_schema())
    assert load_experiments(file)[0].stages
    summary = ms.run(file, set=SHORT | {"sweep.seed": [0]} | EXAMPLES[name], executor="local", progress=False)
    assert not summary.failures
    assert cli("report", "--figures", "drawn").status == 0
    assert len(list(lab.folder.glob("drawn/**/*.png"))) == len(read(file)["figures"])
