"""The example notebook, and an interrupted cell, in a real kernel."""

from pathlib import Path

import nbformat
import pytest
import xarray as xr
from nbclient import NotebookClient

import modelsys as ms

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[2]
INTERRUPTED = """
import threading, time, pathlib
import modelsys as ms

def interrupt():
    while not list(pathlib.Path("results").glob("attempts/*/resume.pt")):
        time.sleep(0.02)
    get_ipython().kernel._send_interrupt_children()  # What Jupyter's stop button asks of a kernel.

threading.Thread(target=interrupt).start()
ms.run("toy.yaml", executor="local")
"""


def executed(notebook, **options):
    return NotebookClient(notebook, timeout=300, **options).execute().cells


def test_the_example_notebook(lab):
    cells = executed(nbformat.read(ROOT / "examples" / "notebook.ipynb", 4))
    shown = [each.data for cell in cells for each in cell.get("outputs", ()) if "data" in each]
    html = "".join(each.get("text/html", "") for each in shown)
    assert '<progress value="6" max="6">' in html and "6 runs: 6 trained" in html
    assert "1 holds" in shown[-2]["text/html"] and "<th>attempt</th>" in shown[-2]["text/html"]
    assert "image/png" in shown[-1] and Path("two-features.ledger.jsonl").exists()


def test_an_interrupted_cell_leaves_a_store_that_resumes(lab):
    spec = {"training.steps": 600, "resources": {"resume_seconds": 0}}
    lab.write(spec)
    cells = [
        nbformat.v4.new_code_cell(each) for each in (INTERRUPTED, 'print(ms.run("toy.yaml", progress=False))')
    ]
    first, second = executed(nbformat.v4.new_notebook(cells=cells), allow_errors=True)
    assert (
        first.outputs[-1].ename == "KeyboardInterrupt" and "1 trained, 1 analysed" in second.outputs[-1].text
    )
    lab.run(spec, store="unbroken")
    xr.testing.assert_equal(*(ms.open_store(each).load("toy", "score") for each in ("results", "unbroken")))
