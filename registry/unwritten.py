"""The error for a method that a base class leaves to its subclasses."""

from .component import Invalid


class Unwritten(Invalid, NotImplementedError):
    def __init__(self, message: str, field: str | None = "type") -> None:
        super().__init__(message, field)


def unwritten(owner: object, method: str) -> Unwritten:
    name = type(owner).__name__
    if hasattr(owner, "type_name"):
        name = f"the {getattr(owner, 'kind', 'component')} '{owner.type_name}' (class {name})"
    return Unwritten(f"{name} has no method `{method}`, which this use of it needs")
