"""Reads an event stream that some other `bazel test` saved, in whatever form it comes."""

import gc
import gzip
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from io import BufferedIOBase, BufferedReader
from itertools import chain

from orchestrator.bazel.framing import CHUNK_SIZE, Frames, UnreadableStream
from orchestrator.bazel.invocation import CACHE_EVICTED, INTERRUPTED, ORDERLY_EXITS, Invocation, has_outcome
from orchestrator.bazel.json_events import JsonFrames, json_encoding
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.model.labels import Label
from orchestrator.model.results import Outcome, RoundResult
from orchestrator.system.files import as_utf8

_GZIP_MARK = b"\x1f\x8b"
_HEAD_SIZE = 64 << 10
_WHICH_FILE = "name the file of --build_event_binary_file or --build_event_json_file"


@dataclass(frozen=True)
class SavedStream:
    """One invocation's part of a file."""

    name: str
    invocation: Invocation
    damage: str | None = None
    """Where and why the reading stopped."""
    written_ms: float | None = None
    """When its file last changed."""

    @classmethod
    def unreadable(cls, name: str, cause: str) -> "SavedStream":
        return cls(name, Invocation(), str(UnreadableStream(0, cause)))

    @cached_property
    def result(self) -> RoundResult:
        with _no_garbage_collection():
            result = self.invocation.result(infra_error=self.damage)
        return replace(result, infra_error=f"{self.name}: {result.infra_error}") if result.infra_error else result

    @property
    def unfinished_tests(self) -> list[Label]:
        """Tests that an infrastructure error kept from being built. They have no result, not even a lost one."""
        return sorted(self.invocation.unfinished()[0]) if self.result.infra_error else []

    @property
    def lost_only_tests(self) -> bool:
        """Whether the stream shows that running its lost tests would make up for all that went wrong."""
        invocation, failures = self.invocation, self.invocation.failures
        if self.damage or not invocation.is_complete or invocation.exit_code in (None, INTERRUPTED):
            return False
        if not invocation.requested or failures.bad_patterns or failures.has_broken_package:
            return False
        tests, others = invocation.unfinished()
        return not others and bool(tests or has_outcome(self.result.executions, Outcome.LOST))


def read_streams(
    name: str,
    file: BufferedReader,
    keep_passing_outputs: bool = False,
    on_event: Callable[[Invocation, BuildEvent], None] | None = None,
) -> list[SavedStream]:
    """The invocations in a file: one, unless files were joined. What was read before a fault is kept."""
    invocations, damage = [invocation := Invocation(keep_passing_outputs=keep_passing_outputs)], None
    try:
        with _no_garbage_collection():
            for event in _events(file):
                if event.HasField("started") and (invocation.is_complete or invocation.is_restarted_by(event.started)):
                    invocations.append(invocation := Invocation(keep_passing_outputs=keep_passing_outputs))
                invocation.add(event)
                if on_event:
                    on_event(invocation, event)
    except UnreadableStream as error:
        damage = str(error)
    streams = [*(SavedStream(name, each) for each in invocations[:-1]), SavedStream(name, invocation, damage)]
    return [
        stream for stream, later in zip(streams, [*streams[1:], None], strict=True) if not _was_restarted(stream, later)
    ]


def without_repeats(streams: Iterable[SavedStream]) -> list[SavedStream]:
    """The binary and the JSON file of one invocation hold the same results."""
    seen: defaultdict[str, list[RoundResult]] = defaultdict(list)
    kept = []
    for stream in streams:
        if stream.result not in seen[stream.result.identity]:
            seen[stream.result.identity].append(stream.result)
            kept.append(stream)
    return kept


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Reading makes no cycles, and the collector would only walk the growing results again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def _was_restarted(stream: SavedStream, later: SavedStream | None) -> bool:
    """Whether `later` is Bazel's next attempt at the same build. If it is any other build, both are judged."""
    if later is None:
        return False
    first, second = stream.invocation, later.invocation
    if first.flags.hashes != second.flags.hashes or not set(first.requested) <= set(second.requested):
        return False
    if first.exit_code == CACHE_EVICTED:
        return True
    result = stream.result
    found_fault = result.unbuilt or result.build_errors or has_outcome(result.executions, Outcome.FAILED)
    return first.exit_code not in ORDERLY_EXITS and not found_fault


def _events(file: BufferedReader) -> Iterator[BuildEvent]:
    """Every event. Raises `UnreadableStream` unless there was at least one, and the last one was whole."""
    chunks = _chunks(file)
    head = next(chunks, b"")
    if not as_utf8(head[:_HEAD_SIZE]).strip() and not head[_HEAD_SIZE:].strip():
        raise UnreadableStream(0, "the file is empty; check that bazel test ran and wrote it")
    frames = JsonFrames(encoding) if (encoding := json_encoding(head[:_HEAD_SIZE])) else Frames()
    events = chain.from_iterable(map(frames.feed, chain([head], chunks, [b""])))
    try:
        first = next(events, None)
    except UnreadableStream as error:
        raise UnreadableStream(error.offset, f"{error.cause}; {_WHICH_FILE}") from error
    if first is None:
        raise UnreadableStream(frames.offset, f"cut off in its first event, or no event stream at all; {_WHICH_FILE}")
    if not (first.HasField("id") or first.WhichOneof("payload")):
        raise UnreadableStream(0, f"not a build event; {_WHICH_FILE}")
    return chain([first], events, _end_of(frames))


def _end_of(frames: Frames | JsonFrames) -> Iterator[BuildEvent]:
    if frames.is_mid_event:
        raise UnreadableStream(frames.offset, "the stream is cut off in the middle of an event")
    yield from ()


def _chunks(file: BufferedReader) -> Iterator[bytes]:
    """The content, unpacked if it is gzipped. All that can be read is given before a fault is raised."""
    size, gathered, fault = 0, bytearray(), None
    try:
        source: BufferedIOBase = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MARK) else file
        while piece := source.read1(CHUNK_SIZE):
            size += len(piece)
            gathered += piece
            if len(gathered) >= CHUNK_SIZE:
                yield bytes(gathered)
                gathered.clear()
    except (EOFError, zlib.error, gzip.BadGzipFile):
        fault = "the gzip data is cut off or damaged"
    except OSError as error:
        fault = f"cannot be read: {error.strerror}"
    if gathered:
        yield bytes(gathered)
    if fault:
        raise UnreadableStream(size, fault)
