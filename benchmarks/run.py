"""Run the benchmarks named, or all of them, and put their rows in docs/performance.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from harness import hardware

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"
HEADING = """\
# Performance

`make bench` writes this table, and `make bench ARGS=grids` only one file's rows. Each row's two figures come from one
run of that file in `benchmarks/`. Times are CPU time on one thread unless the row says otherwise. The ratio is the
baseline's cost over ours, so higher is better. On a shared machine it moves by a fifth or more between runs.

| File | What | Ours | Baseline | Ratio | Target | The baseline is | Hardware |
|---|---|---|---|---|---|---|---|
"""


def record(subject: str, rows: list[list[str]]) -> None:
    """Replace the subject's rows. Those of other subjects stay."""
    lines = PAGE.read_text().splitlines() if PAGE.exists() else []
    kept = [line for line in lines if line.startswith("| `") and not line.startswith(f"| `{subject}`")]
    kept += ["| " + " | ".join([f"`{subject}`", *row, hardware()]) + " |" for row in rows]
    PAGE.write_text(HEADING + "\n".join(sorted(kept, key=lambda line: line.split("`")[1])) + "\n")


if __name__ == "__main__":
    subjects = [
        file.stem
        for file in sorted(HERE.glob("*.py"))
        if re.search(r"^def comparisons", file.read_text(), re.M)
    ]
    for subject in sys.argv[1:] or subjects:
        rows = []
        for comparison in import_module(subject).comparisons():
            rows.append(comparison.row())
            print(" | ".join(rows[-1]), flush=True)
        record(subject, rows)
