"""Batch systems end a job with SIGTERM, on which Python would stop without cleaning up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    """Raised in the main thread, so that ``finally`` blocks run before the process ends."""


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Within this block a signal to end first unwinds it. A program's own handlers are left alone."""
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in ENDINGS if in_main and signal.getsignal(number) is signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second one must not break off the cleaning up
            raise Terminated

    for number in ours:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
