"""The error that stands for a user's mistake, and the wording that such errors share."""

from collections.abc import Iterable
from difflib import get_close_matches


class ModelsysError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


def suggest(wrong: object, options: Iterable[object], limit: int = 30) -> str:
    """One or two sentences that lead from a wrong name to the right ones."""
    names = [str(option) for option in options]
    if not names:
        return "There are none."
    listing = ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")
    close = get_close_matches(str(wrong), names, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Choose from: {listing}."
