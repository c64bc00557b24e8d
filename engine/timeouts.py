"""`resources.timeout`: two ways to end a stage that takes too long."""

import faulthandler
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..errors import ModelsysError

# Takes seconds, a file of its own, and a call that gets that file into the store.
TimeLimit = Callable[[float, Path, Callable[[], None]], AbstractContextManager[None]]
GRACE_SECONDS = 10


def _timed_out(seconds: float) -> ModelsysError:
    return ModelsysError(f"it took over {seconds:g} s, the limit in resources.timeout")


@contextmanager
def interrupting(seconds: float, *_: object) -> Iterator[None]:
    """For a process that must live on. A call into compiled code is only ended once it returns."""
    if threading.current_thread() is not threading.main_thread():
        raise ModelsysError("outside Python's main thread, resources.timeout needs the Ray executor")

    def interrupt(*_: object) -> None:
        raise _timed_out(seconds)

    outer = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, seconds, 1)  # And every second after, in case it is caught.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer)


@contextmanager
def exiting(seconds: float, file: Path, save: Callable[[], None]) -> Iterator[None]:
    """Ends the process, whatever it is doing. The worker that takes over finds where it was, in `file`."""
    if file.exists() and (stacks := file.read_text()):
        error = _timed_out(seconds)
        error.add_note(stacks)
        raise error
    thread = threading.get_ident()
    with file.open("w") as handle:

        def end() -> None:
            try:
                # faulthandler gives only the last 100 calls, which an import alone can fill.
                traceback.print_stack(sys._current_frames()[thread], file=handle)
                handle.flush()
                save()
            finally:
                os._exit(1)

        (timer := threading.Timer(seconds, end)).start()
        # For compiled code that lets no Python thread run.
        faulthandler.dump_traceback_later(seconds + GRACE_SECONDS, file=handle, exit=True)
        try:
            yield
        finally:
            timer.cancel()
            faulthandler.cancel_dump_traceback_later()
