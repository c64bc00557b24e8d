"""The interfaces of tasks that give moves and want only states."""

import attrs


@attrs.frozen
class Displacements:
    """The interface of a task that gives moves and wants only states. `reach` bounds a move, in metres."""

    reach: float


@attrs.frozen
class Continuations:
    """As `Displacements`, for a network that can set out from a state that it is given."""

    reach: float
