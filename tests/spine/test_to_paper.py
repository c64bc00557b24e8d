"""From Python to figures and tables."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import modelsys as ms
from modelsys.analyses.tables import rounded

ROOT = Path(__file__).parents[2]
PARTS = """
import numpy as np
import modelsys as ms

@ms.register("made_up")
class MadeUp(ms.Analysis):
    outputs = {
        "time": ms.Variable("time"),
        "signed": ms.Variable("signed"),
        "size": ms.Variable("size", "group", is_arbitrary=True),
    }
    level: int = 0
    tag: str = ""

    def measure(self, run):
        seed = run.task.seed
        if (self.level, seed) == (1, 3):
            raise ValueError("it failed")
        time = np.nan if self.level == 0 or (self.level == 2 and seed) else 10.0 + seed**2 + self.level
        return {"time": time, "signed": self.level - 1 + seed / 10, "size": [seed, 7]}
"""
AWKWARD = ["[50% & $x_1^2$] #{a}~\\b", "*<b>|α --é"]
SPEC = {
    "name": "made <up>",
    "plugins": ["toy_parts.py", "made_up.py"],
    "task": {"type": "toy"},
    "model": {"type": "rnn", "units": 2},
    "training": {"type": "none"},
    "analyses": {"a": {"type": "made_up"}},
    "sweep": {"seed": [0, 1, 2, 3], "analyses.a.level": [0, 1, 2, 3], "analyses.a.tag": AWKWARD},
    "claims": {
        "more": {
            "says": "It <i>rises</i>.",
            "value": {
                "of": "a.time",
                "where": {"level": 3},
                "minus": {"of": "a.signed", "where": {"level": 3}},
            },
            "expect": {"above": 0},
        },
        "gap": {
            "says": "",
            "value": {
                "of": "a.signed",
                "where": {"level": 3},
                "minus": {"of": "a.signed", "where": {"level": 0}},
            },
            "expect": {"above": 0},
        },
    },
    "figures": {
        "map": {"type": "heatmap", "of": "a.time", "x": "level", "y": "tag"},
        "signed": {"type": "heatmap", "of": "a.signed", "x": "level", "y": "seed"},
        "line": {"type": "curves", "of": "a.time", "x": "level", "color": "tag"},
        "log": {"type": "curves", "of": "a.signed", "x": "level", "color": "seed", "log": "x"},
        "points": {"type": "distribution", "of": "a.time", "x": "level", "where": {"tag": AWKWARD[0]}},
        "kept": {
            "type": "curves",
            "of": "a.signed",
            "x": "level",
            "where": {"tag": AWKWARD[0]},
            "only": {"of": "a.signed", "below": 2.15},
        },
        "groups": {
            "type": "heatmap",
            "of": "a.size",
            "x": "group",
            "y": "level",
            "where": {"tag": AWKWARD[0]},
        },
    },
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    shutil.copy(Path(__file__).with_name("toy_parts.py"), folder)
    (folder / "made_up.py").write_text(PARTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        yield ms.run(SPEC, executor="local", progress=False)


def texts(axes):
    return [each.get_text() for each in axes.texts]


def test_a_dict_a_summary_and_a_stored_name_give_the_same_verdicts(swept, cli):
    verdicts = swept.check()
    assert verdicts == ms.check(SPEC) == ms.check("made <up>")
    assert (verdicts["gap"].value, verdicts[1].claim, verdicts[0].seeds) == (pytest.approx(3), "gap", 4)
    assert swept.load("a", "time", where={"level": 3, "seed": 2})["time"].values.tolist() == [17, 17]
    printed = cli("check", "made <up>")
    assert "holds" in printed.out and "for exploring" in printed.err
    with pytest.raises(ms.ModelsysError, match=r"neither a spec nor a stored experiment.*made <up>"):
        ms.check("made up")


def test_objects_print_as_text_and_as_html_in_which_text_stays_text(swept):
    for shown, word in [
        (swept, "it failed"),
        (ms.open_store(), "level (4)"),
        (swept.check(), "gap"),
        (swept.check()[0], "rises"),
    ]:
        assert word in repr(shown) and word in (html := shown._repr_html_())
        assert "<table" in html and not re.search("<up>|<i>|<b>", html)


def test_what_is_missing_is_marked_where_it_lies(swept):
    cells = swept.figure("map").axes[0]
    assert texts(cells)[:4] == ["0 of 4", "13\n3 of 4", "12\n1 of 4", "16"] and len(cells.patches) == 4
    assert texts(swept.figure("line").axes[0])[:2] == ["3 of 4", "1 of 4"]
    assert texts(swept.figure("points").axes[0]) == ["0/4", "3/4", "1/4"]
    assert texts(swept.figure("kept").axes[0]) == ["3 of 4", "2 of 4"]


def test_a_band_far_beyond_the_data_does_not_flatten_the_curve(swept):
    wide = {"type": "curves", "of": "a.time", "x": "level", "band": "interval", "where": {"seed": [0, 1]}}
    axes = ms.figure(SPEC | {"figures": {"wide": wide}}, "wide").axes[0]
    assert axes.collections[0].get_paths()[-1].vertices[:, 1].max() > 19 > 16 > axes.get_ylim()[1] > 14


def test_scales_suit_their_values(swept):
    image = swept.figure("signed").axes[0].images[0]
    assert image.get_clim() == pytest.approx((-2.3, 2.3)) and image.cmap.name == "RdBu_r"
    axes = swept.figure("log").axes[0]
    assert axes.get_xlim()[0] < 0 and axes.get_xscale() == "symlog"
    lightness = [
        np.dot(each.get_color()[:3], [0.3, 0.59, 0.11]) for each in axes.figure.legends[0].legend_handles
    ]
    assert lightness == sorted(lightness)


def test_labels_that_mean_nothing_across_runs_are_not_averaged(swept, cli):
    assert "numbers its groups" in cli("query", "made <up>", "a.size", "--format", "markdown").err
    assert "4 |" in cli("query", "made <up>", "a.size", "--by", "level", "--format", "markdown").out
    panels = swept.figure("groups").axes[:-1]
    assert [(each.get_title(), each.images[0].get_array()[0, 0]) for each in panels] == [
        (f"seed = {n}", n) for n in range(4)
    ]


def test_a_figure_can_be_drawn_into_a_users_axes(swept, tmp_path):
    mine = Figure(figsize=(6, 2))
    left, right = mine.subplots(1, 2)
    assert ms.figure("made <up>", "line", right) is mine is swept.figure("map", ax=left)
    assert right.lines and right.get_legend() and left.images and mine.get_size_inches().tolist() == [6, 2]
    mine.savefig(tmp_path / "mine.pdf")
    with pytest.raises(ms.ModelsysError, match="has 4 panels, and was given 1 axes"):
        swept.figure("groups", left)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.12345, 0.0812, 0.1688), "0.12 [0.08, 0.17]"),
        ((0.12345, 0.1112, 0.1388), "0.123 [0.111, 0.139]"),
        ((1234.5, 802.0, 1688.0), "1200 [800, 1700]"),
        ((-0.0004, -0.04, 0.05), "0.00 [-0.04, 0.05]"),
        ((2.345e-7, 1.9e-7, 2.8e-7), "2.3 [1.9, 2.8] ×10^-7"),
        ((13.9, -56.0, 84.0), "14 [-56, 84]"),
        ((0.123456, np.nan, np.nan), "0.123"),
        ((14592.0, 14592.0, 14592.0), "14592"),
    ],
)
def test_numbers_are_rounded_to_what_their_interval_supports(numbers, text):
    assert rounded(*numbers) == text


def test_a_comparison_has_the_interval_of_a_claim(swept, cli):
    claim = {"says": "", "value": {"of": "a.time", "where": {"level": 3}}, "expect": {"above": 0}}
    (verdict,) = ms.check(SPEC | {"claims": {"mean": claim}})
    printed = cli("query", "made <up>", "a.time", "--by", "level", "--format", "markdown").out.splitlines()
    assert (
        printed[-1] == f"| 3 | {rounded(verdict.value, *verdict.interval)} | 4 |"
        and "1 (6 missing)" in printed[-2]
    )
    arguments = (
        "query",
        "made <up>",
        "a.signed",
        "--by",
        "level",
        "--compare",
        "level=[3, 0]",
        "--format",
        "csv",
    )
    label, _, mean, low, high, seeds, _ = cli(*arguments).out.splitlines()[-1].split(",")
    gap = swept.check()["gap"]
    assert (label, float(mean), seeds) == ("3 − 0", pytest.approx(gap.value), "4")
    assert (low, high) == (("", "") if gap.interval is None else tuple(map(str, gap.interval)))


def test_a_pair_is_missing_once_though_both_of_its_values_are(swept, cli):
    rows = cli(
        "query", "made <up>", "a.time", "--by", "level", "--compare", "level=[2, 0]", "--format", "csv"
    )
    assert [row.split(",")[-1] for row in rows.out.splitlines()[1:]] == ["6", "8", "8"]


def test_two_results_are_compared_seed_by_seed(swept, cli):
    both = ("--compare", "result=[a.time, a.signed]")
    rows = cli("query", "made <up>", *both, "--by", "level", "--format", "csv").out.splitlines()
    level, name, mean, low, high, seeds, _ = rows[-1].split(",")
    value = {"of": "a.time", "where": {"level": 3}, "minus": {"of": "a.signed", "where": {"level": 3}}}
    (verdict,) = ms.check(SPEC | {"claims": {"gap": {"says": "", "value": value, "expect": {"above": 0}}}})
    assert (level, name, seeds) == ("3", "a.time − a.signed", "4")
    assert float(mean) == pytest.approx(np.mean([13 + seed**2 - 2 - seed / 10 for seed in range(4)]))
    assert (float(low), float(high)) == pytest.approx(verdict.interval)
    assert "two results and no others" in cli("query", "made <up>", "a.size", *both).err


def test_users_text_stays_text_in_markdown(swept, cli):
    from markdown_it import MarkdownIt

    table = cli("query", "made <up>", "a.signed", "--by", "tag", "--format", "markdown").out
    cells = [x.children for x in MarkdownIt().enable("table").parse(table) if x.type == "inline"]
    assert ["".join(each.content for each in cell) for cell in cells[3::3]] == AWKWARD
    assert {each.type for cell in cells for each in cell} == {"text"}


@pytest.mark.system
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="this needs pdflatex")
def test_a_table_compiles(swept, cli, tmp_path):
    assert not cli(
        "query", "made <up>", "--by", "tag", "--compare", "level=[0, 3]", "-o", tmp_path / "table.tex"
    ).status
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Missing character" not in (tmp_path / "paper.log").read_text(), (
        done.stdout
    )


@pytest.mark.system
def test_a_type_checker_knows_the_public_names(tmp_path):
    (tmp_path / "modelsys").symlink_to(ROOT)
    (tmp_path / "mine.py").write_text(
        'import modelsys as ms\nms.run("a", stor="x")\nms.run("a").check()[0].frim\nms.rnu\n'
    )
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--follow-imports=silent",
        "--no-site-packages",
        "--ignore-missing-imports",
        "mine.py",
    ]
    found = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": ""}
    ).stdout
    assert all(f'"{word}"' in found for word in ("stor", "frim", "rnu")), found
