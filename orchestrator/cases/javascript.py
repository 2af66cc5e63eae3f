"""Reads the JSON reports of Jest (and Vitest) and of Mocha."""

from collections import Counter
from typing import Any

from msgspec import Struct

from orchestrator.cases.common import decode_json, is_set_up, shortened, whole_number
from orchestrator.model.cases import Case, CaseStatus, Reading, UnreadableCases

_JEST_STATUSES = {
    "passed": CaseStatus.PASSED,
    "failed": CaseStatus.FAILED,
    **dict.fromkeys(["pending", "skipped", "todo", "disabled"], CaseStatus.SKIPPED),
}


class _JestCase(Struct, rename="camel", gc=False):
    status: str
    title: str = ""
    full_name: str | None = None
    ancestor_titles: tuple[str, ...] = ()
    duration: float | None = None
    failure_messages: tuple[str, ...] | None = None
    invocations: int | None = None


class _JestFile(Struct, rename="camel"):
    name: str = ""
    test_file_path: str = ""
    status: str = ""
    message: str | None = None
    failure_message: str | None = None
    assertion_results: list[_JestCase] = []
    test_results: list[_JestCase] = []
    """Where a results processor, not `--json`, wrote the file."""


class _Jest(Struct, rename="camel"):
    test_results: list[_JestFile]
    num_total_tests: int = 0
    num_failed_tests: int = 0
    was_interrupted: bool = False


def read_jest(data: bytes) -> Reading:
    report: _Jest = decode_json(data, _Jest)
    cases = [case for file in report.test_results for case in _jest_cases(file)]
    _check_counts(cases, report.num_total_tests, report.num_failed_tests)
    return Reading(cases, incomplete="Jest was interrupted" if report.was_interrupted else "")


def _jest_cases(file: _JestFile) -> list[Case]:
    path = file.name or file.test_file_path
    cases = []
    for found in file.assertion_results or file.test_results:
        name = found.full_name or " ".join([*found.ancestor_titles, found.title])
        if (status := _JEST_STATUSES.get(found.status)) is None:
            raise UnreadableCases(f'"{name[:100]}" has the unknown status "{found.status[:40]}"')
        error = shortened("\n".join(found.failure_messages or ()))
        retries = max(0, (found.invocations or 1) - 1)
        cases.append(Case(name, status, path, whole_number(found.duration), error, retries=retries))
    if (file.status == "failed" or file.failure_message) and not _failures(cases):
        title = "Test suite failed to run"
        error = (file.message or file.failure_message or "").replace(f"● {title}", "")
        cases.append(Case(title, CaseStatus.FAILED, path, error=shortened(error), fatal=True))
    return cases


class _MochaCase(Struct, rename="camel", gc=False):
    title: str = ""
    full_title: str = ""
    file: str | None = None
    duration: float | None = None
    current_retry: int | None = None
    speed: str | None = None
    err: Any = None

    @property
    def key(self) -> tuple[str, str]:
        return self.full_title or self.title, self.file or ""

    def as_case(self, status: CaseStatus) -> Case:
        name, file = self.key
        error = self.err or ""
        if isinstance(error, dict):
            error = error.get("stack") or error.get("message") or ""
        fatal = status is CaseStatus.FAILED and is_set_up(name)
        duration, retries = whole_number(self.duration), max(0, self.current_retry or 0)
        return Case(name, status, file, duration, shortened(str(error)), retries=retries, fatal=fatal)


class _MochaStats(Struct):
    tests: int = 0
    failures: int = 0


class _Mocha(Struct):
    stats: _MochaStats
    tests: list[_MochaCase] = []
    passes: list[_MochaCase] = []
    pending: list[_MochaCase] = []
    failures: list[_MochaCase] = []


def read_mocha(data: bytes) -> Reading:
    """`tests` gives the order, which tells namesakes apart. A failed hook is only among the `failures`."""
    report: _Mocha = decode_json(data, _Mocha)
    tests = report.tests or [*report.passes, *report.pending]
    pending = Counter(test.key for test in report.pending)
    told = Counter(test.key for test in tests if test.err)
    untold: dict[tuple[str, str], list[_MochaCase]] = {}
    for failure in report.failures:
        if not told[failure.key]:
            untold.setdefault(failure.key, []).append(failure)
    cases = []
    for test in tests:
        if test.err:
            cases.append(test.as_case(CaseStatus.FAILED))
        elif pending[test.key] and not test.speed:
            pending[test.key] -= 1
            cases.append(test.as_case(CaseStatus.SKIPPED))
        elif report.tests and untold.get(test.key):
            cases.append(untold[test.key].pop().as_case(CaseStatus.FAILED))
        else:
            cases.append(test.as_case(CaseStatus.PASSED))
    cases += [failure.as_case(CaseStatus.FAILED) for failures in untold.values() for failure in failures]
    _check_counts(cases, report.stats.tests, report.stats.failures)
    return Reading(cases)


def _failures(cases: list[Case]) -> int:
    return sum(case.status is CaseStatus.FAILED for case in cases)


def _check_counts(cases: list[Case], total: int, failing: int) -> None:
    if total and not cases:
        raise UnreadableCases(f"it counts {total} tests but lists none")
    if failing and not _failures(cases):
        raise UnreadableCases("it counts failures but lists none")
