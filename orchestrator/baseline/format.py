"""The JSON of `baseline-tests.json`, `current-tests.json` and `baseline-build.json`."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from orchestrator.baseline.results import Results
from orchestrator.baseline.scope import RunScope
from orchestrator.cases.common import decode_json, whole_number
from orchestrator.model.build import Build
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, Case, CaseStatus, UnreadableCases

_STATUSES = {spelling: status for status in CaseStatus for spelling in (status.value, status.upper(), status.title())}
_BUILD_STATUSES = {"success": True, "failure": False}


class _ReadCase(Struct, gc=False):
    name: str
    status: str
    file: str | None = None
    duration_ms: int | float | None = None
    error: str | None = None
    retries: int = 0
    fatal: bool = False


class _WrittenCase(Struct, gc=False, omit_defaults=True):
    name: str
    file: str
    status: CaseStatus
    duration_ms: int
    error: str | None
    retries: int = 0
    fatal: bool = False


class _Tests(Struct):
    test_results: list[_ReadCase]
    timestamp: Any = None
    total_tests: int | None = None
    passing: int | None = None
    failing: int | None = None
    crashes: dict[str, str] = {}
    inconclusive: list[str] = []
    scope: list[RunScope] | None = None


class _StoredBuild(Struct):
    status: str
    timestamp: Any = None
    duration_ms: float | None = None
    warnings: int | list[Any] | None = None
    errors: int | list[Any] | None = None
    output_summary: str | None = None
    broken_targets: tuple[str, ...] = ()


def decode_tests(data: bytes, as_present: bool = False) -> Results:
    """The list outranks the counts. But a failure that only the counts show must not be lost from the present."""
    document: _Tests = decode_json(data, _Tests)
    try:
        # By position, since keywords cost time on a suite of 200,000 cases.
        cases = [
            Case(
                found.name,
                _STATUSES[found.status],
                found.file or "",
                duration if type(duration := found.duration_ms) is int else whole_number(duration),
                found.error or "",
                "",  # group
                found.retries,
                False,  # stand_in
                found.fatal,
            )
            for found in document.test_results
        ]
    except KeyError as error:
        raise UnreadableCases(f"the status {str(error)[:40]} is not passed, failed or skipped") from error
    if not cases and (document.total_tests or document.passing or document.failing):
        raise UnreadableCases("it counts tests, but test_results lists none")
    if as_present and document.failing and not any(case.status is FAILED for case in cases):
        raise UnreadableCases("it counts failures, but test_results lists none")
    if document.inconclusive and not as_present:
        raise UnreadableCases("it holds the results of a run that was inconclusive")
    timestamp = str(document.timestamp or "")
    return Results(
        cases, timestamp=timestamp, crashes=document.crashes, inconclusive=document.inconclusive, scopes=document.scope
    )


def encode_tests(results: Results) -> Iterator[bytes]:
    """One case to a line, so that a diff shows just the cases that changed."""
    counts = Counter(map(attrgetter("status"), results.cases))
    head: dict[str, object] = {
        "timestamp": results.timestamp,
        "total_tests": len(results.cases),
        "passing": counts[PASSED],
        "failing": counts[FAILED],
        "skipped": counts[SKIPPED],
    }
    head |= {
        key: value for key, value in (("crashes", results.crashes), ("inconclusive", results.why_incomplete)) if value
    }
    if results.scopes is not None:
        head["scope"] = results.scopes
    written = [
        _WrittenCase(
            case.name, case.file, case.status, case.duration_ms or 0, case.error or None, case.retries, case.fatal
        )
        for case in results.cases
    ]
    yield msgspec.json.format(msgspec.json.encode(head), indent=1).removesuffix(b"\n}")
    yield b',\n "test_results": [\n  '
    yield msgspec.json.Encoder().encode_lines(written)[:-1].replace(b"\n", b",\n  ")
    yield b"\n ]\n}\n"


def decode_build(data: bytes) -> Build:
    document: _StoredBuild = decode_json(data, _StoredBuild)
    if (succeeded := _BUILD_STATUSES.get(document.status.lower())) is None:
        raise UnreadableCases(f'the status "{document.status[:40]}" is not success or failure')
    warnings, errors = (
        len(given) if isinstance(given, list) else max(0, given or 0) for given in (document.warnings, document.errors)
    )
    duration = whole_number(document.duration_ms) or 0
    summary, timestamp = document.output_summary or "", str(document.timestamp or "")
    return Build(succeeded, duration, warnings, errors, summary, timestamp, document.broken_targets)


def encode_build(build: Build) -> bytes:
    return msgspec.json.format(msgspec.json.encode(build.as_json()), indent=1) + b"\n"
