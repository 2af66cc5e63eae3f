"""Splits Bazel's binary event stream into events, from a finished file or one that is still growing."""

from collections.abc import Iterator
from pathlib import Path

from google.protobuf.message import DecodeError

from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent

EVENT_SIZE_LIMIT = 256 << 20
CHUNK_SIZE = 1 << 20
_LONGEST_LENGTH_PREFIX = 5
# The first event holds the invocation's id within these bytes.
_HEAD_SIZE = 4096


class UnreadableStream(Exception):
    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"at byte {offset:,}: {cause}")
        self.offset = offset


class Frames:
    """Takes bytes as they come, and gives each length-prefixed event once it is whole."""

    def __init__(self) -> None:
        self.offset = 0
        """Where the first event that has not been given begins."""
        self._pending = bytearray()

    @property
    def is_mid_event(self) -> bool:
        return bool(self._pending)

    def feed(self, chunk: bytes) -> Iterator[BuildEvent]:
        self._pending += chunk
        start = 0
        try:
            while (span := self._span_at(start)) and span[1] <= len(self._pending):
                try:
                    event = BuildEvent.FromString(bytes(self._pending[span[0] : span[1]]))
                except DecodeError as error:
                    raise UnreadableStream(self.offset + start, "not a build event") from error
                start = span[1]
                yield event
        finally:
            del self._pending[:start]
            self.offset += start

    def _span_at(self, start: int) -> tuple[int, int] | None:
        length = 0
        for index, byte in enumerate(self._pending[start : start + _LONGEST_LENGTH_PREFIX]):
            length |= (byte & 0x7F) << (7 * index)
            if length > EVENT_SIZE_LIMIT or (byte & 0x80 and index == _LONGEST_LENGTH_PREFIX - 1):
                raise UnreadableStream(self.offset + start, f"an event is over {EVENT_SIZE_LIMIT >> 20} MiB")
            if not byte & 0x80:
                return start + index + 1, start + index + 1 + length
        return None


class StreamFollower:
    """Reads a file while Bazel writes it, starting over when Bazel restarts the build and rewrites it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._frames, self._head, self._bytes_read = Frames(), b"", 0

    def new_events(self) -> Iterator[BuildEvent]:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return
        with file:
            head = file.read(_HEAD_SIZE)
            if not head.startswith(self._head):
                self._frames, self._bytes_read = Frames(), 0
            self._head = head
            file.seek(self._bytes_read)
            while chunk := file.read(CHUNK_SIZE):
                self._bytes_read += len(chunk)
                yield from self._frames.feed(chunk)
