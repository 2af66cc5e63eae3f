"""Splits Bazel's binary event stream into events, from a finished file or one that is still growing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent

EVENT_SIZE_LIMIT = 128 << 20
CHUNK_SIZE = 1 << 20
TOO_LARGE = f"an event is larger than the limit of {EVENT_SIZE_LIMIT >> 20} MiB"
_LONGEST_LENGTH_PREFIX = 5
_NULS = re.compile(b"\0+")


class UnreadableStream(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"at byte {offset:,}: {cause}")
        self.offset = offset
        self.cause = cause


class Frames:
    """Takes bytes as they come, and gives each length-prefixed event once it is whole."""

    def __init__(self) -> None:
        self.offset = 0
        """Where the first event that has not been given begins."""
        self._pending = bytearray()
        self._awaited = 0
        """How many bytes must be pending before the next event can be whole."""

    @property
    def is_mid_event(self) -> bool:
        return bool(self._pending)

    def feed(self, chunk: bytes) -> Iterator[BuildEvent]:
        self._pending += chunk
        if len(self._pending) < self._awaited:
            return
        data, parse = bytes(self._pending), BuildEvent.FromString
        start, size, self._awaited = 0, len(data), 0
        try:
            while start < size:
                length, body = data[start], start + 1
                if length > 0x7F:
                    if body < size and data[body] <= 0x7F:  # nearly every event: spare it the loop
                        length, body = length & 0x7F | data[body] << 7, body + 1
                    else:
                        length, body = self._long_prefix(data, start)
                elif not length and (hole := _NULS.match(data, start)):  # left where two writers met
                    start = hole.end()
                    continue
                if (end := body + length) > size:
                    self._awaited = end - start
                    break
                event = parse(data[body:end])
                start = end
                yield event
        except DecodeError as error:
            raise UnreadableStream(self.offset + start, "not a build event") from error
        finally:
            del self._pending[:start]
            self.offset += start

    def _long_prefix(self, data: bytes, start: int) -> tuple[int, int]:
        """The event's length and where it begins. That is past the data if the prefix itself is not all there."""
        length = 0
        for index, byte in enumerate(data[start : start + _LONGEST_LENGTH_PREFIX]):
            length |= (byte & 0x7F) << (7 * index)
            if length > EVENT_SIZE_LIMIT or (byte > 0x7F and index == _LONGEST_LENGTH_PREFIX - 1):
                raise UnreadableStream(self.offset + start, TOO_LARGE)
            if byte <= 0x7F:
                return length, start + index + 1
        return 0, len(data) + 1


class StreamFollower:
    """Reads a file while Bazel writes it. The file holds the environment, so it is unlinked once it is seen."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._frames = Frames()

    def claim(self) -> None:
        """Take the file over, if it has appeared. It appears anew when Bazel restarts the build."""
        with suppress(FileNotFoundError):
            file = self._path.open("rb", buffering=0)
            self.close()
            self._file, self._frames = file, Frames()
            self._path.unlink()

    def new_events(self) -> Iterator[BuildEvent]:
        self.claim()
        while self._file and (chunk := self._file.read(CHUNK_SIZE)):
            yield from self._frames.feed(chunk)

    def close(self) -> None:
        if self._file:
            self._file.close()
