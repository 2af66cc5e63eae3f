"""Ctrl-C and SIGTERM, held back while finished runs still have to be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_requested = threading.Event()


def interrupted() -> bool:
    """Whether a signal has arrived inside `deferred`. Long waits poll this."""
    return _requested.is_set()


def raise_on_termination() -> None:
    """Make every ending signal unwind the program as Ctrl-C does."""
    for number in _heeded_signals():
        signal.signal(number, signal.default_int_handler)


@contextmanager
def deferred() -> Iterator[None]:
    """Note signals, without raising, for the length of the block."""
    previous = {number: signal.signal(number, lambda *_: _requested.set()) for number in _heeded_signals()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _heeded_signals() -> list[signal.Signals]:
    # Under nohup, a closed terminal must not end the command.
    return [number for number in _SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN]
