"""Reads an execution's log and test.xml before the next round overwrites them. Bazel's result outranks both."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from msgspec import structs

from orchestrator.cases.common import SIZE_LIMIT, check_size, gist, shortened
from orchestrator.cases.diagnosis import diagnose
from orchestrator.cases.endings import crash_of, signal_of, why_unfinished
from orchestrator.cases.excerpts import excerpt_from, excerpt_of, tidied
from orchestrator.cases.junit import parse_junit
from orchestrator.cases.narrowing import filter_for
from orchestrator.cases.screening import blocks_of, first_match
from orchestrator.model import labels
from orchestrator.model.cases import (
    FAILED,
    PASSED,
    UNNAMED,
    Case,
    CaseReport,
    Reading,
    UnreadableCases,
    stored_name,
    with_masked_names,
)
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Failure, Outcome, RoundResult, ShardOutput
from orchestrator.system.files import as_utf8
from orchestrator.system.logs import KeptLogs, end_of, last_bytes, last_lines

_SHARDS_SHOWN = 2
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
class _ShardFiles:
    passed: bool
    log: Path | None
    has_files: bool
    reading: Reading
    exit_code: int | None
    damage: str = ""
    stopped_at_failure: bool = False

    @cached_property
    def text(self) -> str:
        """The end of its log."""
        return end_of(self.log, _LOG_END_SIZE) if self.log else ""

    @cached_property
    def failing(self) -> list[Case]:
        return [case for case in self.reading.cases if case.status is FAILED]


class OutputReader:
    def __init__(
        self, never_flaky: Sequence[str] = (), every_case: bool = False, written_by: float | None = None
    ) -> None:
        """With `every_case`, passes are read too. A file changed after `written_by` belongs to a later run."""
        self.every_case = every_case
        self._never_flaky = never_flaky
        self._written_by = written_by
        self._logs = KeptLogs()

    def read(self, result: RoundResult) -> RoundResult:
        """The result, with the cases of its executions, and a `Failure` on every failed one."""
        executions = {}
        for label, runs in result.executions.items():
            # One pass says all that a hundred would.
            first_pass = next((run for run in runs if run.outcome is Outcome.PASSED), None) if self.every_case else None
            executions[label] = [
                self._read(label, run, result) if run.outcome is Outcome.FAILED or run is first_pass else run
                for run in runs
            ]
        return replace(result, executions=executions)

    def _read(self, label: Label, execution: Execution, result: RoundResult) -> Execution:
        shards = [self._shard(each, execution) for each in execution.outputs if self.every_case or not each.passed]
        cases = _joined(label, execution, shards)
        if execution.outcome is Outcome.PASSED:
            return replace(execution, cases=cases)
        cases = replace(cases, doubt=_ROUND_ENDED_BADLY if result.infra_error else "")
        failed = [shard for shard in shards if not shard.passed]
        failure = self._screened(self._failure(label, execution, failed), failed)
        if why := _why_incomplete(execution, failure, cases, failed, result.fails_fast):
            failure = replace(failure, incomplete=why)
        return replace(execution, cases=cases, failure=failure)

    def _failure(self, label: Label, execution: Execution, shards: list[_ShardFiles]) -> Failure:
        logs = [shard.log for shard in shards if shard.log]
        if not logs and not any(shard.failing for shard in shards):
            return Failure()  # with nothing to read, one failure cannot be told from another
        crashes = [crash_of(execution, shard.exit_code, shard.text) for shard in shards]
        failure = diagnose(label, execution, [(shard.text, shard.failing) for shard in shards], max(crashes))
        excerpts = map(excerpt_of, (shard.failing for shard in shards), (shard.text for shard in shards), crashes)
        # A filter would leave out whatever crashed, and a shard that it empties may fail for that alone.
        failing = [] if any(crashes) else [case for shard in shards for case in shard.failing]
        only = filter_for(failing, shards[0].text.encode()) if not any(case.fatal for case in failing) else ""
        unsharded = ["--test_sharding_strategy=disabled"] * (len(shards) + execution.passed_shards > 1)
        return replace(
            failure,
            excerpt="\n\n".join([*filter(None, excerpts)][:_SHARDS_SHOWN]),
            rerun_flags=(f"--test_filter={only}", *unsharded) if only else (),
            log_tail=last_lines(tidied(next((shard.text for shard in shards if shard.log), ""))),
            log_path=self._logs.keep(label, logs, failure.cases) if logs else None,
        )

    def _screened(self, failure: Failure, shards: list[_ShardFiles]) -> Failure:
        if not self._never_flaky:
            return failure
        is_unscreened = not shards or not all(shard.log for shard in shards)
        for shard in shards:
            try:
                outputs = chain(blocks_of(shard.log) if shard.log else (), (case.error for case in shard.failing))
                if line := first_match(self._never_flaky, outputs):
                    excerpt = failure.excerpt if line in failure.excerpt else excerpt_from(line, shard.text)
                    return replace(failure, never_flaky=line, excerpt=excerpt)
            except OSError:
                is_unscreened = True
        return replace(failure, is_unscreened=is_unscreened)

    def _shard(self, output: ShardOutput, execution: Execution) -> _ShardFiles:
        from orchestrator.cases.logs import read_log  # its patterns are slow to compile

        xml, log = self._if_current(output.xml, execution), self._if_current(output.log, execution)
        reading, report, damage, text = Reading(), None, "", b""
        try:
            report = parse_junit(self._content(xml, _XML_SIZE_LIMIT)) if xml else None
            if report and report.stand_in_log is None:
                reading = Reading(report.cases)
            elif report and report.stand_in_log:
                text = report.stand_in_log.encode()
        except UnreadableCases as error:
            damage = f"its test.xml cannot be read: {error}"
        if not reading.cases:
            with suppress(UnreadableCases):
                reading = read_log(as_utf8(self._content(log, _LOG_SIZE_LIMIT)) if log else text) or reading
        reading.cases, reading.incomplete = with_masked_names(reading.cases), reading.incomplete or damage
        exit_code = output.exit_code or (report.exit_code if report else None) or execution.exit_code
        stopped = bool(report and report.stopped_at_failure)
        shard = _ShardFiles(output.passed, log, bool(xml or log), reading, exit_code, damage, stopped)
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


def cases_last_run(testlogs: Path, label: Label) -> set[str] | None:
    """The names in the files that a test's last run left. None where it left none."""
    folder = testlogs / labels.package_of(label).partition("//")[2] / labels.name_of(label)
    logs = [log for pattern in ("test.log", "shard_*/test.log", "run_1_of_*/test.log") for log in folder.glob(pattern)]
    execution = Execution(
        Outcome.PASSED, outputs=tuple(ShardOutput(True, log, log.with_suffix(".xml")) for log in logs)
    )
    result = OutputReader(every_case=True).read(RoundResult("", {label: [execution]}))
    report = result.executions[label][0].cases
    if not logs or not report or report.has_unnamed_passes:
        return None
    return {stored_name(case.name) for case in report.cases if not case.is_target}


def _joined(label: Label, execution: Execution, shards: list[_ShardFiles]) -> CaseReport:
    """A failure that no case explains is a failing case with the target's own name."""
    cases = [structs.replace(case, file=label) for shard in shards for case in shard.reading.cases]
    failed = [shard for shard in shards if not shard.passed and shard.has_files]
    log_ends = [last_bytes(shard.log, _LOG_END_SIZE) if shard.log else b"" for shard in failed]
    crash = next(filter(None, map(_sign_of_crash, failed, log_ends)), "")
    killed = execution.timed_out or any(map(signal_of, [execution.exit_code, *(s.exit_code for s in failed)]))
    unexplained = [
        shard for shard, log_end in zip(failed, log_ends, strict=True) if killed or not _is_explained(shard, log_end)
    ]
    if killed or unexplained:
        text, exit_code = (
            (unexplained[-1].text, unexplained[-1].exit_code) if unexplained else ("", execution.exit_code)
        )
        how = crash_of(execution, exit_code, text)
        crash = shortened(f"{_ending(execution)}{f': {how}' if how else ''}\n{last_lines(tidied(text))}")
        cases.append(Case(label, FAILED, label, execution.duration_ms, crash))
    elif execution.outcome is Outcome.FAILED and (not failed or any(not (s.passed or s.has_files) for s in shards)):
        error = f"{_ending(execution)}; its log and test.xml are not on this machine"
        cases.append(Case(label, FAILED, label, execution.duration_ms, error))
    elif not cases:
        cases.append(Case(label, PASSED, label, execution.duration_ms))
    note = next((f"{label}: {shard.damage}. Its log was read instead." for shard in shards if shard.damage), "")
    unread = execution.passed_shards > sum(shard.passed for shard in shards)
    unnamed = unread or any(case.name == UNNAMED for case in cases)
    return CaseReport(cases, crash, note=note, log_end=log_ends[-1] if log_ends else b"", has_unnamed_passes=unnamed)


def _why_incomplete(
    execution: Execution, failure: Failure, report: CaseReport, failed: list[_ShardFiles], fails_fast: bool
) -> str:
    if failure.crash or execution.timed_out:
        return failure.crash or "it timed out"
    if execution.lost_shards or not all(shard.has_files for shard in failed):
        return "the results of a shard are missing"
    for shard in failed:
        if why := why_unfinished(shard.reading.cases, shard.text, shard.stopped_at_failure, fails_fast):
            return why
    if any(case.is_target for case in report.cases):
        return "it failed outside any case"
    return report.crash and f"it did not run to its end: {gist(report.crash)}"


def _is_explained(shard: _ShardFiles, log_end: bytes) -> bool:
    failures = len(shard.failing)
    is_usual_code = shard.exit_code in _EXIT_CODES_OF_FAILING_CASES or shard.exit_code == failures
    ended_early = any(case.fatal for case in shard.failing) or bool(shard.reading.crashes)
    return failures > 0 and (ended_early or (is_usual_code and not _OUTSIDE_ANY_CASE.search(log_end)))


def _sign_of_crash(shard: _ShardFiles, log_end: bytes) -> str:
    last_words = (line.decode(errors="replace") for line in _CRASH.findall(log_end))
    return shortened(next(filter(None, [*shard.reading.crashes.values(), shard.reading.incomplete, *last_words]), ""))


def _ending(execution: Execution) -> str:
    if execution.timed_out:
        return "the target timed out"
    return f"the target exited with {execution.exit_code}" if execution.exit_code else "the target failed"
