"""The tutorial, the examples and the generated pages do what they say."""

import json
import re
import runpy
import shlex
from pathlib import Path

import jsonschema
import pytest

import modelsys as ms
from modelsys.specs.document import read
from modelsys.specs.source import STUDIES

ROOT = Path(__file__).parents[2]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_tutorial(lab, cli):
    for language, code in blocks("docs/tutorial.md"):
        if language == "yaml":
            Path("width.yaml").write_text(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                outcome = cli(*shlex.split(line)[1:])
                assert outcome.status == 0, outcome
        elif language == "text":
            assert outcome.out.endswith(code)
        else:
            exec(code, {})
    assert 'class="verdict holds"' in Path("width.html").read_text()
    assert len(Path("loss.csv").read_text().splitlines()) == 1 + 30


def test_components_work_without_yaml(capsys):
    (code,) = (code for language, code in blocks("docs/extending.md") if language == "python")
    exec(code, {})
    assert "participation_ratio" in capsys.readouterr().out


def test_the_plug_in_example_bears_out_its_claims(lab, cli):
    folder = ROOT / "examples" / "plugin"
    assert all(len(file.read_text().splitlines()) < 40 for file in folder.glob("*.py"))
    assert cli("run", folder / "flip-flop.yaml", "--executor", "local").status == 0
    verdicts = json.loads(cli("check", folder / "flip-flop.yaml", "--json").out)
    assert [each["verdict"] for each in verdicts] == ["holds", "holds"]


def test_the_analysis_scripts(lab, capsys):
    small = {"training.steps": 2, "model.units": 6, "sweep.seed": [0], "analyses.maps.trials": 300}
    small |= {"analyses.decoding.trials": 8}
    for experiment in ("readouts", "widths"):
        ms.run(f"no-free-lunch/{experiment}", scale="quick", set=small, executor="local")
    runpy.run_path(ROOT / "examples" / "best_grid_cell.py")["main"]()
    best = ms.open_store("results").load("no-free-lunch/readouts@quick", "grid")["best"].max().item()
    assert re.search(rf"scores {best:.2f}\n +8 steps: .*\n 16 steps: .*\n 32 steps", capsys.readouterr().out)
    runpy.run_path(ROOT / "examples" / "pool_grid_runs.py")["main"]()
    assert re.search(r"no-free-lunch/widths +quick +0 +0 +2\n", capsys.readouterr().out)


def test_the_component_reference_is_current(cli):
    assert cli("describe", "--markdown").out == (ROOT / "docs" / "components.md").read_text(), (
        "run `make docs`"
    )


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_new_writes_a_spec_that_stands_alone_and_overwrites_nothing(lab, cli):
    assert cli("new", "mine.yaml", "--scale", "quick").status == 0
    assert "extends" not in Path("mine.yaml").read_text()
    assert "mine is valid: 6 runs" in cli("validate", "mine.yaml").out
    assert cli("new", "mine.yaml").status == 2


def test_list_and_describe(cli):
    assert "no-free-lunch/readouts" in cli("list").out
    assert "recurrent_penalty" in cli("describe", "rnn").out
    assert "units: 1024" in cli("describe", "no-free-lunch/readouts", "--scale", "paper").out
    assert "Did you mean 'grid_scores'?" in cli("describe", "grid_score").err


def test_the_schema_accepts_shipped_specs_and_catches_mistakes(cli):
    validator = jsonschema.Draft7Validator(json.loads(cli("schema").out))
    validator.check_schema(validator.schema)
    for file in STUDIES.glob("*/*.yaml"):
        validator.validate(read(file))
    for model in ({"untis": 4}, {"units": 0}, {"cell": "lsmt"}):
        with pytest.raises(jsonschema.ValidationError):
            validator.validate({"model": {"type": "rnn", **model}})
