"""Run the benchmarks named, or all of them, and put their rows in docs/performance.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

from harness import Comparison, Growth, Share, hardware, require_no_fault, shown

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"
HEADINGS = {Comparison: "## Beside a baseline", Growth: "## Growth", Share: "## Training updates"}


def record(subject: str, measured: list[Comparison | Growth | Share]) -> None:
    """Replace the subject's rows in the table under each heading. Those of other subjects stay."""
    text = PAGE.read_text()
    for kind, heading in HEADINGS.items():
        table = re.search(rf"^{heading}$.*?---\|\n((?:\|[^\n]*\n)*)", text, re.M | re.S)
        lines = [line for line in table[1].splitlines() if not line.startswith(f"| `{subject}`")]
        lines += [
            f"| `{subject}` | {' | '.join(each.row())} |" for each in measured if isinstance(each, kind)
        ]
        rows = "".join(f"{line}\n" for line in sorted(lines, key=lambda line: line.split("`")[1]))
        text = text[: table.start(1)] + rows + text[table.end(1) :]
    PAGE.write_text(re.sub(r"^The machine is .*", f"The machine is {hardware()}.", text, flags=re.M))


if __name__ == "__main__":
    subjects = [
        file.stem
        for file in sorted(HERE.glob("*.py"))
        if re.search(r"^def comparisons", file.read_text(), re.M)
    ]
    measured = []
    for subject in sys.argv[1:] or subjects:
        record(subject, rows := shown(import_module(subject).comparisons()))
        measured += rows
    require_no_fault(measured)  # Only now, so that one fault does not cost the other rows.
