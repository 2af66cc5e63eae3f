"""Results out of a saved event stream, and out of the test.xml files and logs that it points to."""

from collections import defaultdict
from functools import partial
from io import BufferedReader

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import Results, joined
from orchestrator.baseline.scope import RunScope, scopes_of
from orchestrator.baseline.targets import results_of
from orchestrator.bazel.invocation import Invocation
from orchestrator.bazel.saved_stream import read_streams
from orchestrator.cases.outputs import OutputReader
from orchestrator.engine.session import Origin, Session
from orchestrator.history.memory import MemoryStore
from orchestrator.model.cases import UnreadableCases
from orchestrator.model.labels import is_label
from orchestrator.model.policy import Policy
from orchestrator.model.settings import Settings

# File times are coarse, and a test's files are written just before the stream's end.
_CLOCK_SLACK_SECONDS = 0.2


def read_stream(name: str, file: BufferedReader, saved_at: float, settings: Settings) -> Results:
    watchers: defaultdict[Invocation, BuildWatcher] = defaultdict(BuildWatcher)
    streams = read_streams(name, file, True, lambda invocation, event: watchers[invocation].add(event))
    if not watchers:
        raise UnreadableCases(streams[0].damage)
    parts = []
    for stream, later in zip(streams, [*streams[1:], None], strict=True):
        # A later build in the same file wrote over the outputs of an earlier one.
        written_by = later.invocation.started_ms / 1000 if later else saved_at + _CLOCK_SLACK_SECONDS
        session = Session(MemoryStore(), settings, Policy(record=False))
        reader = OutputReader(settings.never_flaky, every_case=True, written_by=written_by)
        session.absorb(reader.read(stream.result), Origin(None, None, {}))
        results = results_of(session, watchers[stream.invocation])
        if results.inconclusive and results.build and results.build.succeeded:
            results.build = None
        # Where a pattern is relative, the stream does not say to what.
        if (patterns := stream.invocation.patterns) and all("//" in pattern for pattern in patterns):
            (scope,) = scopes = scopes_of(patterns, "", watchers[stream.invocation].filters)
            results.scopes, results.covers = scopes, partial(_covers, scope, {*session.trials})
        else:
            results.is_from_bazel = False
        parts.append(results)
    return joined(parts)


def _covers(scope: RunScope, targets: set[str], file: str) -> bool:
    return file in targets or not is_label(file) or scope.matches(file)
