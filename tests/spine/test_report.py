"""Figures and the HTML report."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from matplotlib.figure import Figure as Canvas
from spine.lab import Lab

from modelsys.analyses.figures.charts import Curves
from modelsys.engine.answers import stored_findings

HOSTILE = "<script>document.title='run'</script> $\\bad{$"
FIGURES = {
    "curves": {"type": "curves", "of": "score.value", "x": "gain", "color": "tag", "log": "x"},
    "heatmap": {"type": "heatmap", "of": "score.value", "x": "gain", "y": "tag", "title": HOSTILE},
    "distribution": {"type": "distribution", "of": ["score.value", "score.total"], "x": "tag"},
    "scatter": {"type": "scatter", "of": "score.value", "against": "training.final_loss", "panels": "tag"},
    "gallery": {"type": "gallery", "of": "pca.projection", "rows": "tag"},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    claim = {"says": HOSTILE, "paper": "about 2", "value": {"of": "score.value"}, "expect": {"above": 1}}
    spec = {
        "name": HOSTILE,
        "description": HOSTILE,
        "training.steps": 2,
        "analyses": {
            "pca": {"type": "dimensionality", "projected": 4},
            "broken": {"type": "toy_score", "fails": True},
        },
        "sweep": {"task.tag": [HOSTILE, "plain"], "task.gain": [1, 3], "seed": [0, 1]},
        "claims": {HOSTILE: claim},
        "figures": FIGURES | {"empty": {"type": "distribution", "of": "broken.value"}},
    }
    lab.run(spec)
    return lab.store


def drawn(store, name):
    findings, canvas = stored_findings(store, store.views()[0]), Canvas()
    findings.figures[name].draw(canvas, findings.evidence)
    return canvas.axes


def test_figures_show_the_stored_values_on_labelled_axes(store):
    curves = drawn(store, "curves")[0]
    assert (curves.get_xlabel(), curves.get_ylabel()) == ("gain", "gain times factor (m)")
    assert curves.lines[0].get_xydata().tolist() == [[1, 1], [3, 3]]
    assert drawn(store, "heatmap")[0].images[0].get_array().tolist() == [[1, 3], [1, 3]]
    points = drawn(store, "scatter")[1].collections[0].get_offsets()
    losses = store.load(HOSTILE, "training", where={"tag": "plain"})["final_loss"]
    assert sorted(points.tolist()) == sorted(
        [loss, gain] for gain in (1, 3) for loss in losses.sel(gain=gain).values
    )


def test_a_band_is_an_sd_or_an_interval(store):
    evidence = stored_findings(store, store.views()[0]).evidence
    draws = store.load(HOSTILE, "score", where={"tag": "plain", "gain": 1})["draw"].values
    length = 12.7062 + (2 * 12.7062**2 + 1) / (12 * 2**0.5)  # A claim's, for two seeds.
    for band, margin in [("sd", draws.std(ddof=1)), ("interval", length * draws.std(ddof=1) / 2**0.5)]:
        canvas = Canvas()
        Curves(of="score.draw", x="gain", where={"tag": "plain"}, band=band).draw(canvas, evidence)
        x, y = canvas.axes[0].collections[0].get_paths()[0].vertices.T
        assert y[x == 1].max() == pytest.approx(draws.mean() + margin, rel=1e-4)
    Curves(of="score.draw", x="gain", where={"seed": 0}, band="interval").draw(Canvas(), evidence)
    assert evidence.notes[-2:] == ["bands: 95% intervals over seeds", "one seed, so no intervals"]


def test_a_pdf_has_the_size_asked_for_and_truetype_fonts(store):
    evidence = stored_findings(store, store.views()[0]).evidence
    pdf = Curves(of="score.value", x="gain", color="tag", size=(6.5, 2)).render(evidence, "pdf")
    assert b"/MediaBox [ 0 0 468 144 ]" in pdf
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.parametrize(("suffix", "signature"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_figures_are_saved_in_each_format(store, lab, cli, suffix, signature):
    outcome = cli("report", "--store", store.root, "--figures", "out", "--format", suffix)
    files = list(Path("out").rglob(f"*.{suffix}"))
    assert {file.stem for file in files} == set(FIGURES)
    assert all(file.read_bytes().startswith(signature) for file in files)
    assert "figure empty was not drawn: no finished run" in outcome.out


def test_the_page_has_everything_and_users_text_stays_text(store, lab, cli):
    assert cli("report", "--store", store.root).status == 0
    page = Path("report.html").read_text()
    assert "<script" not in page
    assert "http" not in page.replace("http-equiv", "").split("base64")[0]
    assert page.count("data:image/png") == len(FIGURES)
    for part in (
        "about 2",
        "verdict holds",
        "0 of these verdicts are firm",  # Two equal seeds do not show that a third would be equal.
        "the score broke",
        "model.activation: relu",
        "torch",
        "8 failed",
    ):
        assert part in page


@pytest.mark.system
def test_a_browser_shows_the_page_and_runs_nothing(store, lab, cli):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("this needs Chromium")
    assert cli("report", "--store", store.root).status == 0
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = [
        *quiet.split(),
        "disable-sync",
        "host-resolver-rules=MAP * ~NOTFOUND",
        f"user-data-dir={lab.folder}/profile",
    ]
    flags += ["dump-dom", *["no-sandbox"] * (os.geteuid() == 0)]
    command = [browser, *(f"--{flag}" for flag in flags), Path("report.html").resolve().as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert "<title>results · modelsys</title>" in shown
    assert "<h2>&lt;script&gt;document.title='run'&lt;/script&gt;" in shown
    assert shown.count("<img") == len(FIGURES)
