"""Turns the runs of Bazel's test targets into cases."""

from collections.abc import Collection
from dataclasses import replace

from msgspec import structs

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import FAILED, PASSED, Build, Results
from orchestrator.baseline.target_runs import RunReader, TargetRun
from orchestrator.cases.common import shortened
from orchestrator.model.cases import Case
from orchestrator.model.labels import Label
from orchestrator.model.results import Execution, Outcome, RoundResult


class Collector:
    """Takes in rounds while their files are still in place."""

    def __init__(self, inconclusive_exit_codes: Collection[int] = (), written_by: float | None = None) -> None:
        self._inconclusive_exit_codes = inconclusive_exit_codes
        self.reader = RunReader(written_by)
        self._runs: dict[Label, list[TargetRun]] = {}
        self._unbuilt: dict[Label, str] = {}
        self._lost: dict[Label, str] = {}
        self._build_errors: dict[str, None] = {}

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
                    runs.append(self.reader.read(label, execution))
                if result.trouble and not passed:
                    losses.append("it failed in a round that did not end well, so some of its shards may be lost")
            if losses and not (result.stopped_early and runs):
                self._lost[label] = losses[0]
            else:
                self._lost.pop(label, None)

    def results(self, watcher: BuildWatcher | None = None, unexcused: Collection[Label] = ()) -> Results:
        """The failures of `unexcused` targets stand, since their passes were on other inputs."""
        results = Results(lost=dict(self._lost), unbuilt=set(self._unbuilt), build_errors=[*self._build_errors])
        results.notes = [*self.reader.notes]
        results.cached = {label for label, runs in self._runs.items() if all(run.cached for run in runs)}
        for label in sorted({*self._runs, *self._unbuilt}):
            if error := self._unbuilt.get(label):
                error = shortened(f"it did not build: {error}")
                failure = Case(label, FAILED, label, error=error)
                _add(results, label, TargetRun(passed=False, cached=False, cases=[failure], crash=error))
            elif runs := self._runs[label]:
                failures = [run for run in runs if not run.passed]
                _add_runs(results, label, failures if failures and label in unexcused else runs)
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


def _add_runs(results: Results, label: Label, runs: list[TargetRun]) -> None:
    """The first failure stands for the target, and its other fresh runs are the retries."""
    first = next((run for run in runs if not run.passed), runs[0])
    others = [] if first.passed else [run for run in runs if run is not first and not run.cached]
    failed_later = {case.name: case.error for run in others for case in run.cases if case.status is FAILED}
    failed_first = {case.name for case in first.cases if case.status is not PASSED}
    cases = [
        structs.replace(case, retries=1, error=failed_later[case.name])
        if case.name in failed_later and case.name not in failed_first
        else case
        for case in first.cases
    ]
    _add(results, label, replace(first, cases=cases))
    results.reruns += [Results() for _ in others[len(results.reruns) :]]
    for rerun, run in zip(results.reruns, others, strict=False):
        _add(rerun, label, run)


def _add(results: Results, label: Label, run: TargetRun) -> None:
    results.cases += run.cases
    if run.crash:
        results.crashes[label] = run.crash
