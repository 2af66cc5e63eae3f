"""What an event stream says of the build, beyond whether it succeeded."""

import re
from hashlib import sha256

from orchestrator.bazel.invocation import start_time_ms
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.model.text import printable

_WARNING = re.compile(r"^(?:WARNING: |warning[:\[]|.{1,300}?:\d+(?::\d+)?: warning: ).*", re.MULTILINE)
# These tell of how Bazel was called, or repeat an error.
_INCIDENTAL = re.compile(
    r"discarding analysis cache|Test execution time|server needs to be killed|Streamed test"
    r"|Target pattern parsing failed|errors encountered while analyzing|errors parsing the target pattern"
)
_TEST_FILTER = re.compile(r"--(test_filter|test_(?:lang|size|tag|timeout)_filters)[= ](.*)", re.DOTALL)


class BuildWatcher:
    """Counts the distinct warnings in Bazel's output and the time that it took, and notes its test filters."""

    def __init__(self) -> None:
        self.warnings: set[str] = set()
        self.duration_ms = 0
        self.filters: dict[str, str] = {}
        """For each filter that the user gave, a hash of its value."""
        self._saw_options = False
        self._started_ms = 0

    def add(self, event: BuildEvent) -> None:
        if event.HasField("started"):
            self._started_ms = start_time_ms(event.started)
        elif self._started_ms and event.HasField("finished"):
            self.duration_ms += max(0, event.finished.finish_time_millis - self._started_ms)
        elif event.HasField("options_parsed") and not self._saw_options:  # a retry has a filter of ours
            self._saw_options = True
            filters = filter(None, map(_TEST_FILTER.fullmatch, event.options_parsed.cmd_line))
            given = {found[1]: found[2] for found in filters}  # the last value stands
            self.filters = {name: sha256(value.encode()).hexdigest()[:12] for name, value in given.items() if value}
        text = event.progress.stderr
        if "WARNING" in text or "warning" in text:
            self.warnings.update(line for line in _WARNING.findall(printable(text)) if not _INCIDENTAL.search(line))
