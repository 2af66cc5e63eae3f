"""Turns the runs of Bazel's test targets into cases. The stream outranks what a test wrote."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from orchestrator.baseline.results import FAILED, PASSED, Build, Results
from orchestrator.bazel.invocation import start_time_ms
from orchestrator.bazel.logs import last_bytes, tail_of
from orchestrator.bazel.proto.build_event_stream_pb2 import BuildEvent
from orchestrator.cases.common import SIZE_LIMIT, shortened
from orchestrator.cases.junit import parse_junit
from orchestrator.cases.logs import read_log
from orchestrator.model.cases import Case, Reading, UnreadableCases
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Outcome, RoundResult, ShardOutput
from orchestrator.model.text import printable
from orchestrator.system.files import as_utf8

_KILLED_BY_SIGNAL = range(129, 160)
_LOG_END_SIZE = 64 << 10
_CRASH = re.compile(rb"^(?:panic: |Fatal Python error|!+ (?:stopping after|Interrupted:)).*", re.MULTILINE)
_BAZEL_PREAMBLE = re.compile(r"\A.*?Executing tests from \S+\n-+\n?", re.DOTALL)
_WARNING = re.compile(r"^(?:WARNING: |warning[:\[]|.{1,300}?:\d+(?::\d+)?: warning: ).*", re.MULTILINE)
# These tell of how Bazel was called, or repeat an error.
_INCIDENTAL = re.compile(
    r"discarding analysis cache|Test execution time|server needs to be killed|Streamed test"
    r"|Target pattern parsing failed|errors encountered while analyzing|errors parsing the target pattern"
)


class BuildWatcher:
    """Counts the distinct warnings in Bazel's output, and the time that it took."""

    def __init__(self) -> None:
        self.warnings: set[str] = set()
        self.duration_ms = 0
        self._started_ms = 0

    def add(self, event: BuildEvent) -> None:
        if event.HasField("started"):
            self._started_ms = start_time_ms(event.started)
        elif self._started_ms and event.HasField("finished"):
            self.duration_ms += max(0, event.finished.finish_time_millis - self._started_ms)
        text = event.progress.stderr
        if "WARNING" in text or "warning" in text:
            self.warnings.update(line for line in _WARNING.findall(printable(text)) if not _INCIDENTAL.search(line))


@dataclass
class _Run:
    passed: bool
    cached: bool
    cases: list[Case] = field(default_factory=list)
    crash: str = ""


class Collector:
    """Takes in rounds while their files are still in place."""

    def __init__(self, inconclusive_exit_codes: Collection[int] = (), written_by: float | None = None) -> None:
        """A file changed after `written_by` belongs to a later run than these."""
        self._inconclusive_exit_codes = inconclusive_exit_codes
        self._written_by = written_by
        self._runs: dict[Label, list[_Run]] = {}
        self._unbuilt: dict[Label, str] = {}
        self._lost: dict[Label, str] = {}
        self._build_errors: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self.log_ends: dict[Label, bytes] = {}
        """Of the targets that failed."""

    def observe(self, result: RoundResult) -> None:
        self._unbuilt.update(result.unbuilt)
        self._build_errors.update(dict.fromkeys(result.build_errors))
        for label, executions in result.executions.items():
            if label in result.unbuilt or label in result.skipped:
                continue
            runs, losses = self._runs.setdefault(label, []), []
            for execution in executions or [Execution(Outcome.LOST)]:
                if loss := self._loss(execution):
                    losses.append(loss)
                    continue
                passed = execution.outcome is Outcome.PASSED
                # One fresh pass says all that a hundred would.
                if not (passed and any(run.passed and not run.cached for run in runs)):
                    runs.append(self._read(label, execution))
                if result.trouble and not passed:
                    losses.append("it failed in a round that did not end well, so some of its shards may be lost")
            if losses and not (result.stopped_early and runs):
                self._lost[label] = losses[0]
            else:
                self._lost.pop(label, None)

    def results(self, watcher: BuildWatcher | None = None, unexcused: Collection[Label] = ()) -> Results:
        """The failures of `unexcused` targets stand, since their passes were on other inputs."""
        results = Results(lost=dict(self._lost), unbuilt=set(self._unbuilt), build_errors=[*self._build_errors])
        results.notes = [*self._notes]
        results.cached = {label for label, runs in self._runs.items() if all(run.cached for run in runs)}
        for label in sorted({*self._runs, *self._unbuilt}):
            if error := self._unbuilt.get(label):
                error = shortened(f"it did not build: {error}")
                _add(results, label, _Run(False, False, [Case(label, FAILED, label, None, error)], error))
            elif runs := self._runs[label]:
                _add_runs(results, label, [run for run in runs if not (run.passed and label in unexcused)] or runs)
        if watcher:
            errors = [*self._build_errors, *(f"{label}: {why}" for label, why in self._unbuilt.items())]
            summary = shortened("\n".join(errors)) or "The build succeeded."
            results.build = Build(not errors, watcher.duration_ms, len(watcher.warnings), len(errors), summary)
        return results

    def _loss(self, execution: Execution) -> str:
        if execution.outcome is Outcome.LOST:
            return execution.cause or "its result was lost"
        failed = execution.outcome is Outcome.FAILED and not execution.timed_out
        if failed and execution.exit_code in self._inconclusive_exit_codes:
            return f"it exited with {execution.exit_code}, one of the inconclusive_exit_codes"
        return ""

    def _read(self, label: Label, execution: Execution) -> _Run:
        run = _Run(execution.outcome is Outcome.PASSED, execution.cached)
        killed = execution.timed_out or execution.exit_code in _KILLED_BY_SIGNAL
        unexplained, is_out_of_sight = None, False
        for output in execution.outputs:
            xml, log = self._if_current(output.xml, execution), self._if_current(output.log, execution)
            reading = self._reading(label, output, xml, log)
            run.cases += [replace(case, file=label) for case in reading.cases]
            if output.passed:
                continue
            if not (xml or log):
                is_out_of_sight = True
                continue
            self.log_ends[label] = log_end = last_bytes(log, _LOG_END_SIZE) if log else b""
            signs = [
                *reading.crashes.values(),
                reading.gap,
                *(line.decode(errors="replace") for line in _CRASH.findall(log_end)),
            ]
            run.crash = run.crash or next(filter(None, signs), "")
            if killed or not any(case.status is FAILED for case in reading.cases):
                unexplained = _BAZEL_PREAMBLE.sub("", f"{tail_of(log)}\n") if log else ""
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
            self._notes[f"{label}: {damage}. Its log was read instead."] = None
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


def _add_runs(results: Results, label: Label, runs: list[_Run]) -> None:
    """The first failure stands for the target, and its other fresh runs are the retries."""
    first = next((run for run in runs if not run.passed), runs[0])
    others = [] if first.passed else [run for run in runs if run is not first and not run.cached]
    failed_later = {case.name: case.error for run in others for case in run.cases if case.status is FAILED}
    failed_first = {case.name for case in first.cases if case.status is not PASSED}
    cases = [
        replace(case, retries=1, error=failed_later[case.name])
        if case.name in failed_later and case.name not in failed_first
        else case
        for case in first.cases
    ]
    _add(results, label, _Run(first.passed, first.cached, cases, first.crash))
    results.reruns += [Results() for _ in others[len(results.reruns) :]]
    for rerun, run in zip(results.reruns, others, strict=False):
        _add(rerun, label, run)


def _add(results: Results, label: Label, run: _Run) -> None:
    results.cases += run.cases
    if run.crash:
        results.crashes[label] = run.crash


def _ending(execution: Execution) -> str:
    if execution.timed_out:
        return "the target timed out"
    return f"the target exited with {execution.exit_code}" if execution.exit_code else "the target failed"


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > SIZE_LIMIT:
            raise UnreadableCases(f"larger than the limit of {SIZE_LIMIT >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableCases(error.strerror) from error
