"""Results out of a saved event stream, and out of the test.xml files and logs that it points to."""

from collections import defaultdict
from collections.abc import Collection
from io import BufferedReader

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import Results, joined
from orchestrator.baseline.targets import Collector
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import SavedStream, read_streams
from orchestrator.model.cases import UnreadableCases

# File times are coarse, and a test's files are written just before the stream's end.
_CLOCK_SLACK_SECONDS = 0.2


def read_stream(name: str, file: BufferedReader, saved_at: float, inconclusive_exit_codes: Collection[int]) -> Results:
    watchers: defaultdict[Invocation, BuildWatcher] = defaultdict(BuildWatcher)
    streams = read_streams(name, file, True, lambda invocation, event: watchers[invocation].add(event))
    if not watchers:
        raise UnreadableCases(streams[0].damage)
    parts = []
    for stream, later in zip(streams, [*streams[1:], None], strict=True):
        # A later build in the same file wrote over the outputs of an earlier one.
        written_by = later.invocation.started_ms / 1000 if later else saved_at + _CLOCK_SLACK_SECONDS
        collector = Collector(inconclusive_exit_codes, written_by)
        collector.observe(stream.result)
        parts.append(_with_trouble(collector.results(watchers[stream.invocation]), stream))
    return joined(parts)


def _with_trouble(results: Results, stream: SavedStream) -> Results:
    if trouble := stream.result.trouble:
        results.troubles.append(trouble)
        if results.build and results.build.succeeded:
            results.build = None
    return results
