"""Reading a saved event stream, against parsing the same file and doing nothing with it."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from google.protobuf import json_format, proto

from benchmarks.figures import Figure, time_ratio
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.bazel.saved_stream import read_streams

RESULTS = 100_000
_ONE_FAILURE_IN = 100
_CONFIGURATION = {"id": "5" * 64}
_TEST_LOGS = "file:///home/ci/.cache/bazel/_bazel_ci/0123456789abcdef/execroot/_main/bazel-out/k8-fastbuild/testlogs"
_PEAK_MEMORY = """
import sys
from pathlib import Path
from benchmarks.bench_stream import read
read(Path(sys.argv[1]), int(sys.argv[2]))
"""


def measure(results: int = RESULTS) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stream")
        for runs in (1, 10, 100):
            _write_binary(path, _events(results, runs))
            name = f"binary stream, {results:,} results, {runs} to a test: time against bare parsing"
            yield time_ratio(name, partial(read, path, results), partial(_parse_binary, path), at_most=5, repeats=5)
        lean, lean_size = _peak_megabytes(path, results), path.stat().st_size
        _write_binary(path, _events(results, 100, chatter=500_000))
        noisy, noisy_size = _peak_megabytes(path, results), path.stat().st_size
        detail = f"{noisy:.0f} MB for a file of {noisy_size >> 20} MiB, {lean:.0f} MB for one of {lean_size >> 20} MiB"
        yield Figure("peak memory, the same results in a far larger file", noisy / lean, at_most=1.25, detail=detail)
        results //= 10  # protobuf's JSON parser is slow
        with path.open("w") as file:
            file.writelines(json.dumps(json_format.MessageToDict(event)) + "\n" for event in _events(results, 10))
        name = f"JSON stream, {results:,} results: time against protobuf's JSON parser"
        yield time_ratio(name, partial(read, path, results), partial(_parse_json, path), at_most=5)


def read(path: Path, results: int) -> None:
    """All that `ingest` does before the engine takes over."""
    with path.open("rb") as file:
        (stream,) = read_streams(path.name, file)
    assert stream.result.infra_error is None and sum(map(len, stream.result.executions.values())) == results


def _parse_binary(path: Path) -> None:
    """The quickest loop that we know. Protobuf's own `parse_length_prefixed` is slower, and would flatter us."""
    data, position, parse = path.read_bytes(), 0, BuildEvent.FromString
    while position < len(data):
        length = shift = 0
        while (byte := data[position]) > 0x7F:
            length |= (byte & 0x7F) << shift
            shift += 7
            position += 1
        length |= byte << shift
        position += 1 + length
        parse(data[position - length : position])


def _parse_json(path: Path) -> None:
    with path.open() as file:
        for line in file:
            json_format.Parse(line, BuildEvent(), ignore_unknown_fields=True)


def _peak_megabytes(path: Path, results: int) -> float:
    """Measured by a small go-between, since a child's peak starts from its parent's size."""
    go_between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, "-c", _PEAK_MEMORY, str(path), str(results)]
    peak = int(subprocess.run(command, cwd=Path(__file__).parent.parent, check=True, capture_output=True).stdout)
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _write_binary(path: Path, events: Iterator[BuildEvent]) -> None:
    with path.open("wb") as file:
        for event in events:
            proto.serialize_length_prefixed(event, file)  # type: ignore[arg-type]


def _events(results: int, runs: int, chatter: int = 0) -> Iterator[BuildEvent]:
    """Only events that are read, so no skipped ones pad the baseline. `chatter` is bytes of output for each test."""
    labels = [f"//services/area{number % 50}/part{number}:unit_test" for number in range(results // runs)]
    yield BuildEvent(started={"uuid": "benchmark", "start_time_millis": 1})
    yield BuildEvent(children=[{"target_configured": {"label": label}} for label in labels], expanded={})
    for number, label in enumerate(labels):
        ids = [
            {"test_result": {"label": label, "run": run, "shard": 1, "attempt": 1, "configuration": _CONFIGURATION}}
            for run in range(1, runs + 1)
        ]
        status = "PASSED" if number % _ONE_FAILURE_IN else "FAILED"
        files = [{"name": name, "uri": f"{_TEST_LOGS}{label[1:]}/{name}"} for name in ("test.log", "test.xml")]
        result = {
            "status": status,
            "test_action_output": files,
            "test_attempt_start_millis_epoch": 1_800_000_000_000 + number,
            "test_attempt_duration_millis": 1234,
            "execution_info": {"exit_code": int(status == "FAILED")},
        }
        yield BuildEvent(id={"target_configured": {"label": label}}, configured={"test_size": "SMALL"})
        announced: list[dict[str, Any]] = [*ids, {"test_summary": {"label": label}}]
        yield BuildEvent(id={"target_completed": {"label": label}}, children=announced, completed={"success": True})
        yield from (BuildEvent(id=result_id, test_result=result) for result_id in ids)
        yield BuildEvent(id={"test_summary": {"label": label}}, test_summary={"overall_status": status})
        if chatter:
            yield BuildEvent(progress={"stderr": "." * chatter})
    yield BuildEvent(finished={"exit_code": {"name": "TESTS_FAILED", "code": 3}}, last_message=True)
