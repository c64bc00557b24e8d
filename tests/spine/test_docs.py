"""The tutorial, the examples and the generated pages do what they say."""

import json
import random
import re
import runpy
import shlex
from pathlib import Path

import jsonschema
import pytest

import modelsys as ms
from modelsys.registry.component import catalogue, is_shipped
from modelsys.specs.document import read
from modelsys.specs.experiment import load_experiments
from modelsys.specs.source import STUDIES

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _same_draws(monkeypatch):
    """So that no unlucky seed of a confirmation fails a test."""
    monkeypatch.setattr("secrets.SystemRandom", lambda: random.Random(0))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.system
def test_the_tutorial(lab, cli):
    names = {}
    for language, code in blocks("docs/tutorial.md"):
        if language == "yaml" or "@ms.register" in code:
            Path("width.yaml" if language == "yaml" else "recall.py").write_text(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                outcome = cli(*shlex.split(line, comments=True)[1:])
                assert outcome.status == 0, outcome
        elif language == "text":
            assert outcome.out.endswith(code)
        else:
            exec(code, names)
    assert 'class="verdict holds"' in Path("width.html").read_text()
    assert len(Path("loss.csv").read_text().splitlines()) == 1 + 20
    assert "1 − 16" not in (table := Path("table.tex").read_text()) and table.count(r"\\") == 4
    assert Path("learning.pdf").exists() and ms.confirm("width.yaml")[0].firm


@pytest.mark.system
@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("running", "3 runs: 3 trained, 0 analysed, 0 failed"),
        ("search", "9 runs"),
        ("analyses", "timing.produced"),
        ("claims", "it_learns +holds"),
        ("confirming", "width_matters +holds +firm"),
        ("figures", r"\| 16 \| 0.03 \| 0.9\d+ \["),
        ("results", r"\('units', 'seed', 'context'\)"),
    ],
)
def test_a_guide_prints_what_it_says(lab, cli, capsys, page, printed):
    names = {}
    if page != "results":
        out = follow(f"docs/{page}.md", cli)
    for code in (code for language, code in blocks(f"docs/{page}.md") if language == "python"):
        exec(code, names)
    if page == "results":
        out = capsys.readouterr().out + follow("docs/results.md", cli)
    assert re.search(printed, out), out


@pytest.mark.system
@pytest.mark.parametrize("name", ["interval-timing", "rich-and-lazy", "shared-motifs"])
def test_an_example_runs_judges_and_draws(lab, name):
    small = {"sweep.seed": [0], "model.units": 12}
    if name == "rich-and-lazy":
        small |= {"sweep.gain": [0.1], "training.batch_size": 4, "claims": None}
    summary = ms.run(file := ROOT / "examples" / name / f"{name}.yaml", set=small, executor="local")
    assert not summary.failures and all(summary.figure(each).axes for each in read(file)["figures"])


def follow(page, cli):
    """Save each block that the page says to save, and run the commands that use those files."""
    text, printed = (ROOT / page).read_text(), ""
    for name, code in re.findall(
        r"as `(\w+\.\w+)`[^`\n]*(?:`rnn`)?:\n\n```\w+\n(.*?)^```", text, re.S | re.M
    ):
        Path(name).write_text(code)
    for line in re.findall(r"^modelsys (?!.*examples/).*", text, re.M):
        outcome = cli(*shlex.split(line, comments=True)[1:])
        assert outcome.status == 0, outcome
        printed += outcome.out
    return printed


def test_the_worked_model_and_group_analysis(lab, cli):
    assert "2 trained, 5 analysed, 0 failed" in follow("docs/extending.md", cli)
    longest = ms.open_store("results").load("leaky", "slowest")["longest"]
    assert longest["member_seed"].values.tolist() == [0, 1] and (longest > 2).all()


def test_bringing_a_torch_module(lab, cli):
    pytest.importorskip("neurogym", reason="needs the extra `neurogym`")
    follow("docs/bring.md", cli)
    assert ms.open_store("results").load("mine", "performance")["trial_accuracy"] == 1


def test_components_work_without_yaml(capsys):
    *_, code = (code for language, code in blocks("docs/extending.md") if language == "python")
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


def test_the_cross_study_examples_build_on_the_shipped_trainings():
    def trainings(spec):
        stages = load_experiments(spec)[0].stages.values()
        return {stage.key for stage in stages if stage.component["type"] == "gradient"}

    for file in (ROOT / "examples" / "dimensionality").glob("*.yaml"):
        assert set() < trainings(file) <= trainings(read(file)["extends"]), file
    masked = trainings(ROOT / "examples" / "local-grids" / "local-grids.yaml")
    assert len(masked & trainings("no-free-lunch/readouts")) == 3  # The dense network's seeds.


def test_the_local_grids_example(lab, capsys):
    folder = ROOT / "examples" / "local-grids"
    small = {"training.steps": 2, "model.units": 16, "sweep.seed": [0], "analyses.maps.trials": 100}
    small |= {"analyses.decoding.trials": 8, "sweep.wiring.cases.random": None}
    ms.run(folder / "local-grids.yaml", set=small, executor="local")
    runpy.run_path(folder / "answer.py")["main"]()
    assert re.search(r"\n +31\.2 .* 0 of 1 +0 of 1\n", capsys.readouterr().out)  # Radius 1 is 5 inputs of 16.


@pytest.mark.system
def test_the_context_decisions_example(lab, capsys):
    pytest.importorskip("neurogym", reason="needs the extra `neurogym`")
    folder = ROOT / "examples" / "context-decisions"
    small = {"training.steps": 2, "training.checkpoints": [0, 2], "model.units": 6, "sweep.seed": [0, 1]}
    small |= {"task.test_trials": 4, "analyses.alike.trials": 4, "sweep.rank.cases.one": None, "claims": None}
    small |= {"analyses.slow.trials": 4, "analyses.slow.starts": 4}
    assert load_experiments(folder / "context-decisions.yaml")[0].stages
    assert not ms.run(folder / "context-decisions.yaml", set=small, executor="local").failures
    runpy.run_path(folder / "answer.py")["main"]()
    assert re.search(r"0\.\d+ within a kind, 0\.\d+ between", capsys.readouterr().out)


def test_the_component_reference_is_current(cli, tmp_path):
    assert "### `rnn`" in cli("describe", "--pages", tmp_path, "--markdown").out
    written = {file.relative_to(tmp_path): file.read_text() for file in tmp_path.rglob("*.md")}
    kept = [ROOT / "docs" / f"{page}.md" for page in ("components", "api", "commands")]
    kept += ROOT.glob("docs/components/*")
    assert written == {file.relative_to(ROOT / "docs"): file.read_text() for file in kept}, "run `make docs`"
    for name in (name for name, cls in catalogue()["analysis"].items() if is_shipped(cls)):
        section = "".join(written.values()).partition(f"### `{name}`")[2].partition("\n#")[0]
        assert "| result |" in section or not section, name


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


def test_describe_shows_a_component_of_a_plugin(cli):
    shown = cli("describe", "flip_flop", "--plugin", ROOT / "examples/plugin/flip_flop.py")
    assert "flip_flop (task)" in shown.out and "pulse_rate" in shown.out


def test_the_schema_accepts_shipped_specs_and_catches_mistakes(cli):
    validator = jsonschema.Draft7Validator(json.loads(cli("schema").out))
    validator.check_schema(validator.schema)
    for file in STUDIES.glob("*/*.yaml"):
        validator.validate(read(file))
    for model in ({"untis": 4}, {"units": 0}, {"cell": "lsmt"}):
        with pytest.raises(jsonschema.ValidationError):
            validator.validate({"model": {"type": "rnn", **model}})


def test_no_page_needs_a_deep_import():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for module, names in re.findall(r"^from (modelsys\S*) import (.*)", page.read_text(), re.M):
            assert module in ("modelsys", "modelsys.parts"), page.name
            exec(f"from {module} import {names}", {})
