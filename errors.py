"""The error that stands for a user's mistake, and the wording that such errors share."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class ModelsysError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class ModelsysWarning(UserWarning):
    """Something to know before trusting a result. The command line prints it on one line."""


def in_a_line(error: BaseException) -> str:
    """An error's type and message. One with no message says where it arose."""
    message = str(error)
    if not message and error.__traceback__ is not None:
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        message = f"raised in `{frame.f_code.co_name}`, at {frame.f_code.co_filename}:{line}"
    return f"{type(error).__name__}: {message}"


def suggest(wrong: object, options: Iterable[object], limit: int = 30) -> str:
    """One or two sentences that lead from a wrong name to the right ones."""
    names = [str(option) for option in options]
    if not names:
        return "There are none."
    listing = ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")
    close = None if isinstance(wrong, int | float) else get_close_matches(str(wrong), names, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Choose from: {listing}."
