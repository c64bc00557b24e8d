"""What a task in an arena promises."""

from ...component import param, schema
from ..base import Task


@schema
class Navigation(Task):
    """A task whose `observe` gives activity at positions in a square box centred on 0."""

    latents = ("position", "displacement")

    box: float = param(2.2, "Side of the box, in metres.", above=0)
