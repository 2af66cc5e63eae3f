"""Results out of a saved event stream, and out of the test.xml files and logs that it points to."""

from collections.abc import Collection
from io import BufferedReader

from orchestrator.baseline.results import Results, joined
from orchestrator.baseline.targets import BuildWatcher, Collector
from orchestrator.bazel.framing import UnreadableStream
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream, _events, _was_restarted
from orchestrator.model.cases import UnreadableCases

# File times are coarse, and a test's files are written just before the stream's end.
_CLOCK_SLACK_SECONDS = 0.2


def read_stream(name: str, file: BufferedReader, saved_at: float, inconclusive_exit_codes: Collection[int]) -> Results:
    builds: list[tuple[Invocation, BuildWatcher]] = []
    damage = None
    try:
        for event in _events(file):
            last = builds[-1][0] if builds else None
            if not last or (event.HasField("started") and (last.is_complete or last.is_restarted_by(event.started))):
                builds.append((Invocation(keep_passing_outputs=True), BuildWatcher()))
            invocation, watcher = builds[-1]
            invocation.add(event)
            watcher.add(event)
    except UnreadableStream as error:
        if not builds:
            raise UnreadableCases(str(error)) from error
        damage = str(error)
    streams = [SavedStream(name, each, damage if each is builds[-1][0] else None) for each, _ in builds]
    parts = []
    for stream, later, (_, watcher) in zip(streams, [*streams[1:], None], builds, strict=True):
        if not _was_restarted(stream, later):
            # A later build in the same file wrote over the outputs of an earlier one.
            written_by = later.invocation.started_ms / 1000 if later else saved_at + _CLOCK_SLACK_SECONDS
            collector = Collector(inconclusive_exit_codes, written_by)
            collector.observe(stream.result)
            parts.append(_with_trouble(collector.results(watcher), stream))
    return joined(parts)


def _with_trouble(results: Results, stream: SavedStream) -> Results:
    if trouble := stream.result.trouble:
        results.troubles.append(trouble)
        if results.build and results.build.succeeded:
            results.build = None
    return results
