"""Reads the cases of one run of a target out of its files. The stream outranks what a test wrote."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from orchestrator.baseline.results import FAILED, PASSED
from orchestrator.bazel.logs import last_bytes, tail_of
from orchestrator.cases.common import check_size, shortened
from orchestrator.cases.junit import parse_junit
from orchestrator.cases.logs import read_log
from orchestrator.model.cases import Case, Reading, UnreadableCases, with_masked_names
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Outcome, ShardOutput
from orchestrator.system.files import as_utf8

_KILLED_BY_SIGNAL = range(129, 160)
_LOG_END_SIZE = 64 << 10
_CRASH = re.compile(rb"^(?:panic: |Fatal Python error|!+ (?:stopping after|Interrupted:)).*", re.MULTILINE)


@dataclass
class TargetRun:
    passed: bool
    cached: bool
    cases: list[Case] = field(default_factory=list)
    crash: str = ""


class RunReader:
    def __init__(self, written_by: float | None) -> None:
        """A file changed after `written_by` belongs to a later run than these."""
        self._written_by = written_by
        self.notes: dict[str, None] = {}
        self.log_ends: dict[Label, bytes] = {}
        """Of the targets that failed."""

    def read(self, label: Label, execution: Execution) -> TargetRun:
        run = TargetRun(execution.outcome is Outcome.PASSED, execution.cached)
        killed = execution.timed_out or execution.exit_code in _KILLED_BY_SIGNAL
        unexplained: str | None = None  # the end of the log of a shard that failed in none of its cases
        is_out_of_sight = False
        for output in execution.outputs:
            xml, log = self._if_current(output.xml, execution), self._if_current(output.log, execution)
            reading = self._reading(label, output, xml, log)
            run.cases += [replace(case, file=label) for case in with_masked_names(reading.cases)]
            if output.passed:
                continue
            if not (xml or log):
                is_out_of_sight = True
                continue
            self.log_ends[label] = log_end = last_bytes(log, _LOG_END_SIZE) if log else b""
            run.crash = run.crash or shortened(_sign_of_crash(reading, log_end))
            if killed or not any(case.status is FAILED for case in reading.cases):
                unexplained = tail_of(log) if log else ""
        if killed or unexplained is not None:
            run.crash = shortened(f"{_ending(execution)}\n{unexplained or ''}")
            run.cases.append(Case(label, FAILED, label, execution.duration_ms, run.crash))
        elif not run.passed and (is_out_of_sight or not any(case.status is FAILED for case in run.cases)):
            error = f"{_ending(execution)}; its log and test.xml are not on this machine"
            run.cases.append(Case(label, FAILED, label, execution.duration_ms, error))
        elif not run.cases:
            run.cases.append(Case(label, PASSED, label, execution.duration_ms))
        return run

    def _reading(self, label: Label, output: ShardOutput, xml: Path | None, log: Path | None) -> Reading:
        reading, damage, text = Reading(), "", None
        try:
            report = parse_junit(_content(xml)) if xml else None
            if report and report.stand_in_log is None:
                reading = Reading(report.cases)
            elif report and report.stand_in_log:
                text = report.stand_in_log.encode()
        except UnreadableCases as error:
            damage = f"its test.xml cannot be read: {error}"
            self.notes[f"{label}: {damage}. Its log was read instead."] = None
        if not reading.cases:
            with suppress(UnreadableCases):
                reading = read_log(as_utf8(_content(log)) if log else text or b"") or reading
        if self._written_by is not None and output.passed and any(case.status is FAILED for case in reading.cases):
            return Reading()  # these files are some other run's
        reading.gap = reading.gap or damage
        return reading

    def _if_current(self, path: Path | None, execution: Execution) -> Path | None:
        """The path in a saved stream may now hold the file of a later run, or on another machine of an earlier one."""
        with suppress(OSError, ValueError):
            if path and path.is_file():
                earliest = 0 if execution.cached else (execution.started or 0) - 1
                if self._written_by is None or earliest <= path.stat().st_mtime <= self._written_by:
                    return path
        return None


def _sign_of_crash(reading: Reading, log_end: bytes) -> str:
    last_words = (line.decode(errors="replace") for line in _CRASH.findall(log_end))
    return next(filter(None, [*reading.crashes.values(), reading.gap, *last_words]), "")


def _ending(execution: Execution) -> str:
    if execution.timed_out:
        return "the target timed out"
    return f"the target exited with {execution.exit_code}" if execution.exit_code else "the target failed"


def _content(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableCases(error.strerror) from error
