"""Claims and figures from Python."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..analyses.verdicts import Verdicts
from ..errors import ModelsysError
from ..specs.code.live import ignoring_side_effects
from ..specs.source import Reference, Settings
from ..storage.origins import warn
from ..storage.store import CONFIRMED, Store, locate_store
from .answers import findings_of
from .confirmation import confirmers
from .launch import Options

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _located(store: str | os.PathLike[str] | Store) -> Store:
    return store if isinstance(store, Store) else locate_store(store)


def check(
    spec: Reference,
    *,
    store: str | os.PathLike[str] | Store = "results",
    scale: str = "laptop",
    set: Settings = (),
    keep_stale: bool = False,
) -> Verdicts:
    """Judge claims on stored results, and return a list of verdicts. Nothing is trained.

    `spec` is a file, a dict, a shipped experiment or study, or the name of a stored experiment. This is for
    exploring: its intervals hold only if the seeds and the test were chosen before the results were seen.
    """
    with ignoring_side_effects():
        found = findings_of(spec, _located(store), scale, set, keep_stale)
        return Verdicts(each for findings in found for each in findings.verdicts())


def figure(
    spec: Reference,
    name: str,
    ax: "Axes | Sequence[Axes] | None" = None,
    *,
    store: str | os.PathLike[str] | Store = "results",
    scale: str = "laptop",
    set: Settings = (),
    keep_stale: bool = False,
) -> "Figure":
    """Draw one of a spec's figures from stored results, and return it as a matplotlib `Figure`.

    `spec` is as for `check`, and `NAME:confirmed` gives the seeds that `confirm` drew. With `ax`, it is drawn into
    your own axes, of which it needs one for each panel.
    """
    with ignoring_side_effects():
        found = findings_of(spec, store := _located(store), scale, set, keep_stale)
        if len(found) > 1:
            raise ModelsysError(
                f"choose one experiment: {', '.join(each.view.submission.name for each in found)}"
            )
        drawn = found[0].view.submission
        if not drawn.attempt and store.confirmed(drawn.stored_name):
            warn(
                f"this figure has the spec's own seeds. For the drawn ones, give '{drawn.stored_name}{CONFIRMED}'."
            )
        return found[0].figure(name, ax)


def confirm(
    spec: Reference,
    *,
    store: str | os.PathLike[str] | Store = "results",
    ledger: str | os.PathLike[str] | None = None,
    again: bool = False,
    reason: str | None = None,
    rebuild: bool = False,
    scale: str = "laptop",
    set: Settings = (),
    executor: Literal["ray", "local"] | None = None,
    address: str | None = None,
    cpus: int | None = None,
    progress: bool = True,
) -> Verdicts:
    """Test a spec's claims on fresh seeds, record the attempt in a ledger, and return a list of verdicts.

    The arguments are as for `modelsys confirm`. The ledger of a dict is `NAME.ledger.jsonl` in the working
    folder, after its `name`. Calling this again goes on with an open attempt, or returns the finished one.
    """

    def say(line: str) -> None:
        if progress:
            print(line, file=sys.stderr)

    options = Options(executor=executor, address=address, cpus=cpus, progress=progress)
    with ignoring_side_effects():
        chosen = confirmers(spec, scale, set, _located(store), Path(ledger) if ledger else None)
        return Verdicts(
            each for confirmer in chosen for each in confirmer.run(options, again, reason, rebuild, say)
        )
