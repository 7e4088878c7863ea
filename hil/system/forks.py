"""Doing two pieces of work at once, when both need what this process has already read."""

import contextlib
import os
import pickle
import signal
import threading
from collections.abc import Callable
from typing import NoReturn, TypeVar

A = TypeVar("A")
B = TypeVar("B")


def side_by_side(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Call `first` here and `second` in a copy of this process, and return what they return.

    What `second` changes in memory is lost. If the copy fails in any way, `second` is called again
    here, where its error can be raised, so it must bear being repeated.
    """
    # A copy has none of the other threads, and would wait for ever for a lock that one held.
    if threading.active_count() > 1 or (os.cpu_count() or 1) < 2:
        return first(), second()
    reading, writing = os.pipe()
    child = None
    with contextlib.suppress(OSError):
        child = os.fork()
    if child == 0:
        os.close(reading)
        _answer(second, writing)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            own, answer = first(), pipe.read()
    except BaseException:
        if child:
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
        raise
    finally:
        # Where SIGCHLD is ignored, nothing is left to wait for.
        with contextlib.suppress(ChildProcessError):
            if child:
                os.waitpid(child, 0)
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        return own, pickle.loads(answer)
    return own, second()


def _answer(work: Callable[[], object], descriptor: int) -> NoReturn:
    """Send the result and end, without the clean-up that belongs to the original process."""
    try:
        with os.fdopen(descriptor, "wb") as pipe:
            pickle.dump(work(), pipe, pickle.HIGHEST_PROTOCOL)
    finally:
        os._exit(0)
