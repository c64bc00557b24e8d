"""An experiment's results together with the claims and figures that its spec declares."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from ..errors import ModelsysError, suggest
from ..storage.view import View
from .claims import Claim, Judgement
from .evidence import Evidence
from .figures.base import Figure
from .ledger import Confirmation
from .verdicts import Verdicts

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Canvas


@attrs.frozen
class Findings:
    evidence: Evidence
    claims: dict[str, Claim]
    figures: dict[str, Figure]
    problems: list[str] = attrs.Factory(list)  # Why a declared claim or figure could not be read.
    attempts: list[Confirmation] = attrs.Factory(list)

    @property
    def view(self) -> View:
        return self.evidence.view

    def judgements(self) -> list[Judgement]:
        return [claim.judge(name, self.evidence) for name, claim in self.claims.items()]

    def verdicts(self) -> Verdicts:
        return Verdicts(each.as_verdict() for each in self.judgements())

    def figure(self, name: str, axes: "Axes | Sequence[Axes] | None" = None) -> "Canvas":
        if name not in self.figures:
            unread = [each for each in self.problems if f"figures.{name}" in each]
            raise ModelsysError(
                unread[0] if unread else f"the spec has no figure '{name}'. {suggest(name, self.figures)}"
            )
        return self.figures[name].drawn(self.evidence, axes)

    def images(self, file_format: str) -> dict[str, bytes | str]:
        """Each figure's file, or the reason why there is none. One faulty figure costs no other."""
        images: dict[str, bytes | str] = {}
        for name, figure in self.figures.items():
            try:
                images[name] = figure.render(self.evidence, file_format)
            except Exception as error:
                images[name] = (
                    str(error) if isinstance(error, ModelsysError) else f"{type(error).__name__}: {error}"
                )
        return images
