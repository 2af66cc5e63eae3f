"""Reads an execution's log and test.xml before the next round overwrites them. Bazel's result outranks both."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from orchestrator.cases.common import SIZE_LIMIT, check_size, shortened
from orchestrator.cases.diagnosis import diagnose
from orchestrator.cases.junit import parse_junit
from orchestrator.model.cases import FAILED, PASSED, Case, CaseReport, Reading, UnreadableCases, with_masked_names
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult, ShardOutput
from orchestrator.system.files import as_utf8
from orchestrator.system.logs import KeptLogs, end_of, last_bytes, tail_of

_KILLED_BY_SIGNAL = range(129, 160)
_LOG_END_SIZE = 64 << 10
# Where no verdict rests on the cases. A parsed file takes several times its size in memory.
_XML_SIZE_LIMIT, _LOG_SIZE_LIMIT = 32 << 20, 1 << 20
_CRASH = re.compile(rb"^(?:panic: |Fatal Python error|!+ (?:stopping after|Interrupted:)).*", re.MULTILINE)
# A failing case can hide these. Frameworks exit with one of the codes, or with the number of failures.
_OUTSIDE_ANY_CASE = re.compile(
    rb"^(?:\[  FAILED  \] .*: SetUpTestSuite or TearDownTestSuite|SUMMARY: \w+Sanitizer|.*ERROR: LeakSanitizer)",
    re.MULTILINE,
)
_EXIT_CODES_OF_FAILING_CASES = frozenset({None, 1, 42, 101, 201})
_ROUND_ENDED_BADLY = "it failed in a round that did not end well, so some of its shards may be lost"


@dataclass(frozen=True)
class _Shard:
    passed: bool
    log: Path | None
    has_files: bool
    reading: Reading
    is_from_xml: bool = False
    damage: str = ""

    @property
    def failing(self) -> list[Case]:
        return [case for case in self.reading.cases if case.status is FAILED]


class OutputReader:
    def __init__(self, every_case: bool = False, written_by: float | None = None) -> None:
        """With `every_case`, passes are read too. A file changed after `written_by` belongs to a later run."""
        self.every_case = every_case
        self._written_by = written_by
        self._logs = KeptLogs()
        self._seen: dict[tuple[Label, str | None], Failure] = {}
        """One copy serves every run in which a test fails in the same way."""

    def read(self, result: RoundResult) -> RoundResult:
        """The result, with the cases of its executions, and a `Failure` on every failed one."""
        doubt = _ROUND_ENDED_BADLY if result.infra_error else ""
        executions = {}
        for label, runs in result.executions.items():
            # One pass says all that a hundred would.
            first_pass = next((run for run in runs if run.outcome is Outcome.PASSED), None) if self.every_case else None
            executions[label] = [
                self._read(label, run, doubt) if run.outcome is Outcome.FAILED or run is first_pass else run
                for run in runs
            ]
        return replace(result, executions=executions)

    def _read(self, label: Label, execution: Execution, doubt: str) -> Execution:
        shards = [self._shard(each, execution) for each in execution.outputs if self.every_case or not each.passed]
        cases = _joined(label, execution, shards)
        if execution.outcome is Outcome.PASSED:
            return replace(execution, cases=cases)
        failure = self._failure(label, execution, [shard for shard in shards if not shard.passed])
        return replace(execution, cases=replace(cases, doubt=doubt), failure=failure)

    def _failure(self, label: Label, execution: Execution, shards: list[_Shard]) -> Failure:
        evidence = [
            (end_of(shard.log, _LOG_END_SIZE) if shard.log else "", shard.failing if shard.is_from_xml else [])
            for shard in shards
        ]
        log = next((shard.log for shard in shards if shard.log), None)
        if log is None and not any(cases for _, cases in evidence):
            return Failure()  # with nothing to read, one failure cannot be told from another
        failure = diagnose(label, execution, evidence)
        failure = self._seen.setdefault((label, failure.signature), failure)
        kept = log and self._logs.keep(label, log)
        return replace(failure, log_tail=tail_of(log), log_path=kept) if log and kept else failure

    def _shard(self, output: ShardOutput, execution: Execution) -> _Shard:
        from orchestrator.cases.logs import read_log  # its patterns are slow to compile

        xml, log = self._if_current(output.xml, execution), self._if_current(output.log, execution)
        reading, damage, text = Reading(), "", b""
        try:
            report = parse_junit(self._content(xml, _XML_SIZE_LIMIT)) if xml else None
            if report and report.stand_in_log is None:
                reading = Reading(report.cases)
            elif report and report.stand_in_log:
                text = report.stand_in_log.encode()
        except UnreadableCases as error:
            damage = f"its test.xml cannot be read: {error}"
        if not (is_from_xml := bool(reading.cases)):
            with suppress(UnreadableCases):
                reading = read_log(as_utf8(self._content(log, _LOG_SIZE_LIMIT)) if log else text) or reading
        reading.cases, reading.incomplete = with_masked_names(reading.cases), reading.incomplete or damage
        shard = _Shard(output.passed, log, bool(xml or log), reading, is_from_xml, damage)
        is_of_another_run = self._written_by is not None and shard.passed and shard.failing
        return replace(shard, reading=Reading()) if is_of_another_run else shard

    def _if_current(self, path: Path | None, execution: Execution) -> Path | None:
        """The path in a saved stream may now hold the file of a later run, or on another machine of an earlier one."""
        with suppress(OSError, ValueError):
            if path and path.is_file() and os.access(path, os.R_OK):
                earliest = 0 if execution.cached else (execution.started or 0) - 1
                if self._written_by is None or earliest <= path.stat().st_mtime <= self._written_by:
                    return path
        return None

    def _content(self, path: Path, limit: int) -> bytes:
        try:
            check_size(path.stat().st_size, SIZE_LIMIT if self.every_case else limit)
            return path.read_bytes()
        except OSError as error:
            raise UnreadableCases(error.strerror) from error


def _joined(label: Label, execution: Execution, shards: list[_Shard]) -> CaseReport:
    """A failure that no case explains is a failing case with the target's own name."""
    cases = [structs.replace(case, file=label) for shard in shards for case in shard.reading.cases]
    failed = [shard for shard in shards if not shard.passed and shard.has_files]
    log_ends = [last_bytes(shard.log, _LOG_END_SIZE) if shard.log else b"" for shard in failed]
    crash = next(filter(None, map(_sign_of_crash, failed, log_ends)), "")
    killed = execution.timed_out or execution.exit_code in _KILLED_BY_SIGNAL
    unexplained = [
        shard
        for shard, log_end in zip(failed, log_ends, strict=True)
        if killed or not _is_explained(shard, execution.exit_code, log_end)
    ]
    if killed or unexplained:
        tail = tail_of(unexplained[-1].log) if unexplained and unexplained[-1].log else ""
        crash = shortened(f"{_ending(execution)}\n{tail}")
        cases.append(Case(label, FAILED, label, execution.duration_ms, crash))
    elif execution.outcome is Outcome.FAILED and (not failed or any(not (s.passed or s.has_files) for s in shards)):
        error = f"{_ending(execution)}; its log and test.xml are not on this machine"
        cases.append(Case(label, FAILED, label, execution.duration_ms, error))
    elif not cases:
        cases.append(Case(label, PASSED, label, execution.duration_ms))
    note = next((f"{label}: {shard.damage}. Its log was read instead." for shard in shards if shard.damage), "")
    return CaseReport(cases, crash, note=note, log_end=log_ends[-1] if log_ends else b"")


def _is_explained(shard: _Shard, exit_code: int | None, log_end: bytes) -> bool:
    failures = len(shard.failing)
    is_usual_code = exit_code in _EXIT_CODES_OF_FAILING_CASES or exit_code == failures
    ended_early = any(case.fatal for case in shard.failing) or bool(shard.reading.crashes)
    return failures > 0 and (ended_early or (is_usual_code and not _OUTSIDE_ANY_CASE.search(log_end)))


def _sign_of_crash(shard: _Shard, log_end: bytes) -> str:
    last_words = (line.decode(errors="replace") for line in _CRASH.findall(log_end))
    return shortened(next(filter(None, [*shard.reading.crashes.values(), shard.reading.incomplete, *last_words]), ""))


def _ending(execution: Execution) -> str:
    if execution.timed_out:
        return "the target timed out"
    return f"the target exited with {execution.exit_code}" if execution.exit_code else "the target failed"
