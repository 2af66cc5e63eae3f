"""Standard output and error that outlive their reader, so that `| head` changes no verdict and loses no run."""

import errno
import io
import os
import sys
from typing import Any, TextIO


class _Forgiving(io.FileIO):
    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, "w", closefd=False)
        # A terminal that has been closed says EIO, which from a file means a failing disk.
        self._reader_left = {errno.EPIPE, errno.ECONNRESET, *([errno.EIO] if self.isatty() else [])}

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # Whatever the cause, what is still buffered must not fail again as Python exits.
            _discard(self.fileno())
            if error.errno not in self._reader_left:
                raise
            return len(data)


def outlive_readers() -> None:
    sys.stdout = _reopened(sys.stdout, 1)
    sys.stderr = _reopened(sys.stderr, 2)


def _reopened(stream: TextIO | None, descriptor: int) -> TextIO:
    if stream is None:  # it was closed before we started
        _discard(descriptor)
    # ASCII means that nobody set a locale, as in many containers.
    encoding = stream.encoding if stream and stream.encoding != "ascii" else "utf-8"
    keeps_odd_bytes = stream is not None and stream.errors == "surrogateescape" and encoding == "utf-8"
    errors = "surrogateescape" if keeps_odd_bytes else "backslashreplace"
    return io.TextIOWrapper(io.BufferedWriter(_Forgiving(descriptor)), encoding, errors, line_buffering=True)


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
