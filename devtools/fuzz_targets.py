"""Feeds one input to a reader. Each must end in a result or a clear error; anything else that it raises is a fault."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from io import BufferedReader, BytesIO
from pathlib import Path

from google.protobuf import json_format, proto

from devtools.environment import ROOT
from orchestrator.baseline.sources import ResultsReader
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.saved_stream import read_streams
from orchestrator.cases.junit import read_junit
from orchestrator.cases.signature import signature_of
from orchestrator.engine import lifecycle
from orchestrator.history.status_file import StatusFile
from orchestrator.model.cases import UnreadableCases
from orchestrator.model.errors import UsageError
from orchestrator.model.records import Run
from orchestrator.model.settings import Settings
from orchestrator.stats.sprt import Sprt
from orchestrator.system.config import load_settings

_REPORTS = ROOT / "tests/cases/reports"
_RESULT_ID = {"testResult": {"label": "//p:t", "run": 1, "shard": 2, "attempt": 1}}
_EVENTS = [
    {"id": {}, "started": {"uuid": "u", "command": "test", "buildToolVersion": "9.0.0", "startTimeMillis": "1"}},
    {"optionsParsed": {"cmdLine": ["--jobs=3", "--nobuild", "--define=a=b"]}},
    {"id": {"pattern": {"pattern": ["//..."]}}, "children": [{"targetConfigured": {"label": "//p:t"}}], "expanded": {}},
    {"id": {"targetCompleted": {"label": "//p:t"}}, "children": [_RESULT_ID], "completed": {"success": True}},
    {"id": {"targetCompleted": {"label": "//p:lib"}}, "completed": {"failureDetail": {"message": "no header"}}},
    {"id": {"targetConfigured": {"label": "//p:u"}}, "aborted": {"reason": "ANALYSIS_FAILURE", "description": "x"}},
    {"id": _RESULT_ID, "testResult": {"status": "FAILED", "testAttemptDuration": "0.5s", "executionInfo": {}}},
    {"id": {"testSummary": {"label": "//p:t"}}, "testSummary": {"overallStatus": "FAILED"}},
    {"progress": {"stderr": "ERROR: package contains errors: p"}},
    {"finished": {"exitCode": {"name": "BUILD_FAILURE", "code": 1}}, "lastMessage": True},
]
_RUNS = [{"passed": passed, "commit": "a", "id": f"c.{passed}", "time": 1, "mine": [1]} for passed in (True, False)]
_RECORD = {"state": "stable", "since": {"run": 1}, "mute": {"reason": "r", "until": "2030-01-01"}, "history": _RUNS}


@dataclass(frozen=True)
class Target:
    read: Callable[[Path], object]
    seeds: Callable[[], list[bytes]]


def _stream(path: Path) -> object:
    streams = read_streams("input", BufferedReader(BytesIO(path.read_bytes())))
    return [(stream.result, stream.unfinished_tests, stream.lost_only_tests) for stream in streams]


def _stream_seeds() -> list[bytes]:
    binary = BytesIO()
    for event in _EVENTS:
        proto.serialize_length_prefixed(json_format.Parse(json.dumps(event), BuildEvent()), binary)
    return [binary.getvalue(), "\n".join(map(json.dumps, _EVENTS)).encode()]


def _xml(path: Path) -> None:
    with suppress(UnreadableCases):
        read_junit(path.read_bytes())


def _logs(path: Path) -> None:
    ResultsReader(path.parent, Settings()).read(path)
    signature_of([], path.read_text(errors="replace"))


def _status(path: Path) -> None:
    store, run = StatusFile(path), Run(False, "a", "new.1")
    try:
        before = store.read()
    except UsageError:
        return
    hypotheses, now = Settings().hypotheses, datetime.now(UTC)
    store.update(before, lambda _, record: lifecycle.record_runs(record, [run], hypotheses, now))
    assert store.read().keys() == before.keys(), "what was written must be read back"


def _config(path: Path) -> None:
    with suppress(UsageError):
        Sprt.of(load_settings(path, lambda _: None).hypotheses).walk([])


def _reports(*globs: str) -> list[bytes]:
    return [path.read_bytes() for glob in globs for path in _REPORTS.glob(glob)]


def _documents(*documents: object) -> list[bytes]:
    return [json.dumps(document, indent=1).encode() for document in documents]


TARGETS = {
    "stream": Target(_stream, _stream_seeds),
    "xml": Target(_xml, lambda: _reports("*.xml")),
    "logs": Target(_logs, lambda: _reports("*.log", "*.json")),
    "status": Target(
        _status, lambda: _documents({"schema": 1, "tests": {"@@//p:t": _RECORD}, "variants": {"arm": {"tests": {}}}})
    ),
    "config": Target(
        _config,
        lambda: _documents(
            {"min_reliability": 0.99, "stall_timeout": "1h", "inconclusive_exit_codes": [75], "verification": {}},
            {"p0": 0.995, "p1": 0.95, "alpha": 0.05, "beta": 0.1, "status_file": "s", "max_reruns": 1},
        ),
    ),
}
