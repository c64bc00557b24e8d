"""The interface of tasks that have symbols of their own."""

import attrs

from ...component import Invalid


@attrs.frozen
class Tokens:
    """The interface of a task with its own symbols. `context` is the longest input it gives a model."""

    vocabulary: int
    context: int
    symbols: tuple[str, ...] = attrs.field(default=(), repr=False)  # What tokens stand for, if that is known.

    def require_readable(self, other: object, field: str) -> None:
        """Raise `Invalid` unless a model that was trained on these tokens takes the other's for what they are."""
        theirs = other.symbols if isinstance(other, Tokens) else ()
        if self.symbols and theirs != self.symbols[: len(theirs)]:
            raise Invalid(
                "this task numbers its symbols otherwise than the one that the model is trained on; "
                "give both the same `symbols`",
                field,
            )
