"""Reads results that were made elsewhere, and recognises each file by its content."""

import os
import re
import sys
import time
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from itertools import islice
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from orchestrator.baseline import format
from orchestrator.baseline.paths import relative_to
from orchestrator.baseline.results import Results
from orchestrator.cases.common import SIZE_LIMIT, check_size, decode_json
from orchestrator.cases.javascript import read_jest, read_mocha
from orchestrator.cases.junit import parse_junit
from orchestrator.model.cases import FAILED, Reading, UnreadableCases, with_masked_names
from orchestrator.model.errors import UsageError
from orchestrator.model.secrets import masked
from orchestrator.model.settings import Settings
from orchestrator.system.files import as_utf8

_HEAD_SIZE = 4096
_KNOWN = (
    "an event stream, JUnit XML, Jest or Mocha JSON, a baseline file, "
    "or a log of pytest, unittest, go test, cargo test or TAP"
)
_JSON_EVENT = re.compile(rb'\s*(?:\[\s*)?\{\s*"(?:id"\s*:\s*\{|children"|started"|progress")')
# A binary stream starts with a length, and then an event's id: field 1, a short message.
_BINARY_EVENT = re.compile(rb"[\x80-\xff]{0,4}[\x01-\x7f]\x0a.{0,200}?[\x00-\x08\x0e-\x1a]", re.DOTALL)
_GZIP = b"\x1f\x8b"
_XML = re.compile(rb"\s*<[?!a-zA-Z]")
# npm prints a banner before a report, and tests print what they like.
_EMBEDDED_REPORT = re.compile(rb'\{\s*"(?:numFailedTestSuites|numTotalTestSuites|stats)"\s*:')
_BUILD_KEYS = {"status", "timestamp", "duration_ms", "warnings", "errors", "output_summary", "broken_targets"}
_REPORT_KEY = re.compile(rb'"(test_results|testResults|stats)"\s*:')


@dataclass(frozen=True)
class ResultsReader:
    root: Path
    settings: Settings

    def read(self, path: Path) -> Results:
        """`-` is standard input. A file that cannot be understood gives inconclusive results, with no cases."""
        piped = path == Path("-")
        name = "standard input" if piped else os.fsencode(path).decode(errors="replace")
        try:
            with open(sys.stdin.fileno(), "rb", closefd=False) if piped else path.open("rb") as file:
                results = self._recognise(name, file)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
            raise UsageError(f"{name}: {error.strerror}", "Name a file of test results.") from error
        except OSError as error:
            return Results(inconclusive=[f"{name}: cannot be read: {error.strerror}"])
        except UnreadableCases as error:
            return Results(inconclusive=[f"{name}: no usable result: {error}"])
        results.inconclusive = [why if why.startswith(name) else f"{name}: {why}" for why in results.inconclusive]
        results.cases = with_masked_names(results.cases)
        results.crashes = {file: masked(why) for file, why in results.crashes.items()}
        return relative_to(self.root, results)

    def _recognise(self, name: str, file: BufferedReader) -> Results:
        status = os.fstat(file.fileno())
        saved_at = status.st_mtime if file.seekable() else None
        # Only a stream may be this large, since it is never held whole.
        if status.st_size > SIZE_LIMIT and _may_be_stream(file.peek(_HEAD_SIZE)):
            return self._stream(name, file, saved_at)
        check_size(status.st_size)
        size_is_known = status.st_size and file.seekable()
        data = file.read((status.st_size if size_is_known else SIZE_LIMIT) + 1)
        check_size(len(data))
        if not _may_be_stream(data[:_HEAD_SIZE]):
            return _from_text(data)
        try:
            return self._stream(name, BufferedReader(BytesIO(data)), saved_at)
        except UnreadableCases:
            if _JSON_EVENT.match(data) or data.startswith(_GZIP):
                raise
            return _from_text(data)

    def _stream(self, name: str, file: BufferedReader, saved_at: float | None) -> Results:
        from orchestrator.baseline.streams import read_stream  # protobuf is slow to load

        return read_stream(name, file, saved_at or time.time(), self.settings)


def _may_be_stream(head: bytes) -> bool:
    if head.startswith(_GZIP) or _JSON_EVENT.match(text := as_utf8(head).lstrip(b"\0")):
        return True
    if b'"buildToolVersion"' in text:
        return text.lstrip().startswith((b"{", b"["))
    return _BINARY_EVENT.match(head) is not None


def _from_text(raw: bytes) -> Results:
    data = as_utf8(raw)
    if not (start := data[:_HEAD_SIZE].lstrip() or data.lstrip()):
        raise UnreadableCases("the file is empty")
    if _XML.match(start):
        return _from_junit(data)
    fault = UnreadableCases(f"it is not {_KNOWN}")
    if start.startswith(b"{"):
        try:
            return _from_json(data)
        except UnreadableCases as error:
            fault = error
    if report := _embedded_report(data):
        return _from_json(report)
    from orchestrator.cases.logs import read_log

    # Broken JSON may quote a log in its messages.
    if not (start.startswith(b"{") and _REPORT_KEY.search(data)) and (reading := read_log(data)):
        return _results_of(reading)
    raise fault


def _from_junit(data: bytes) -> Results:
    report = parse_junit(data)
    if report.stand_in_log is None:
        return Results(report.cases)
    from orchestrator.cases.logs import read_log

    target = replace(report.cases[0], file=report.cases[0].name)
    reading = read_log(report.stand_in_log.encode()) or Reading()
    cases = [replace(case, file=target.file) for case in reading.cases]
    unexplained = target.status is FAILED and not any(case.status is FAILED for case in cases)
    results = Results([*cases, target] if unexplained or not cases else cases)
    if target.status is FAILED and (unexplained or reading.crashes or reading.incomplete):
        results.crashes[target.file] = target.error or "the target failed"
    return results


def _from_json(data: bytes) -> Results:
    found = _REPORT_KEY.search(data, 0, _HEAD_SIZE)
    # Our own files can be large, so they are not parsed once more just to learn their keys.
    keys = {"test_results"} if found and found[1] == b"test_results" else decode_json(data, dict[str, Raw]).keys()
    if "test_results" in keys:
        return format.decode_tests(data, as_present=True)
    if "testResults" in keys:
        return _results_of(read_jest(data))
    if "stats" in keys and keys & {"tests", "passes", "failures"}:
        return _results_of(read_mocha(data))
    if "status" in keys and (keys <= _BUILD_KEYS or keys & {"warnings", "output_summary"}):
        return Results(build=format.decode_build(data), has_tests=False)
    raise UnreadableCases(f"it is JSON, but not {_KNOWN}")


def _embedded_report(data: bytes) -> bytes | None:
    """The one report of Jest or Mocha among other output. Jest's is a line; Mocha's ends at an unindented brace."""
    starts = [found.start() for found in islice(_EMBEDDED_REPORT.finditer(data), 2)]
    if len(starts) != 1:
        return None
    line = data[starts[0] :].partition(b"\n")[0].strip()
    if line != b"{":
        return line
    end = data.find(b"\n}", starts[0])
    return data[starts[0] : end + 2] if end > 0 else None


def _results_of(reading: Reading) -> Results:
    return Results(
        reading.cases, crashes=reading.crashes, inconclusive=[reading.incomplete] if reading.incomplete else []
    )
