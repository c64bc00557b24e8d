"""Run the benchmarks named, or all of them, and put their rows in docs/performance.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from harness import hardware

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"


def record(subject: str, rows: list[list[str]]) -> None:
    """Replace the subject's rows in the table that ends the page. Those of other subjects stay."""
    text, rule, table = PAGE.read_text().rpartition("---|\n")
    kept = [line for line in table.splitlines() if not line.startswith(f"| `{subject}`")]
    kept += ["| " + " | ".join([f"`{subject}`", *row, hardware()]) + " |" for row in rows]
    PAGE.write_text(text + rule + "\n".join(sorted(kept, key=lambda line: line.split("`")[1])) + "\n")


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
