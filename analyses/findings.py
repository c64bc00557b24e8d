"""An experiment's results together with the claims and figures that its spec declares."""

import attrs

from ..errors import ModelsysError
from ..storage.view import View
from .claims import Claim, Verdict
from .evidence import Evidence
from .figures.base import Figure


@attrs.frozen
class Findings:
    evidence: Evidence
    claims: dict[str, Claim]
    figures: dict[str, Figure]
    problems: list[str] = attrs.Factory(list)  # Why a declared claim or figure could not be read.

    @property
    def view(self) -> View:
        return self.evidence.view

    def verdicts(self) -> list[Verdict]:
        return [claim.judge(name, self.evidence) for name, claim in self.claims.items()]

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
