"""How often Python searches for cycles. Once torch is imported, a full search takes a tenth of a second."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OFTEN, SELDOM = 2000, 200_000  # New objects between searches.


@contextmanager
def collecting(threshold: int) -> Iterator[None]:
    outer = gc.get_threshold()
    gc.set_threshold(threshold)
    try:
        yield
    finally:
        if outer[0] != threshold:  # Otherwise it was set by an enclosing block, or by another thread's.
            gc.set_threshold(*outer)
