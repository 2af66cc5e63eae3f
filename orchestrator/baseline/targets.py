"""What a command saw of Bazel's test targets, as cases."""

import re
from collections.abc import Sequence

from msgspec import structs

from orchestrator.baseline.build_watcher import BuildWatcher
from orchestrator.baseline.results import Results
from orchestrator.cases.common import shortened
from orchestrator.engine.session import Session
from orchestrator.engine.trial import Trial
from orchestrator.model.build import Build
from orchestrator.model.cases import FAILED, PASSED, Case, CaseReport
from orchestrator.model.labels import target_of_error
from orchestrator.model.results import Outcome

_BROKEN_PACKAGE = re.compile(r"(?:package contains errors: |error loading package ')([^':\s]*)")


def results_of(session: Session, watcher: BuildWatcher) -> Results:
    results = Results(
        build_errors=session.build_errors, inconclusive=[session.infra_error] if session.infra_error else []
    )
    results.is_from_bazel = True
    errors = [*session.build_errors]
    for label, trial in sorted(session.trials.items()):
        if trial.build_failure:
            errors.append(f"{label}: {trial.build_failure}")
            results.unbuilt.add(label)
            results.crashes[label] = shortened(f"it did not build: {trial.build_failure}")
            results.cases.append(Case(label, FAILED, label, error=results.crashes[label]))
        elif trial.described:
            _add(results, trial)
        elif not trial.is_ruled_out:
            results.lost[label] = trial.loss or "the command ended before it ran"
    broken = {*results.unbuilt, *(name for error in session.build_errors for name in _broken_in(error))}
    summary = shortened("\n".join(errors)) or "The build succeeded."
    results.build = Build(
        not errors, watcher.duration_ms, len(watcher.warnings), len(errors), summary, broken=tuple(sorted(broken))
    )
    return results


def _broken_in(error: str) -> list[str]:
    target = target_of_error(error)
    return [target] if target else [f"//{package}" for package in _BROKEN_PACKAGE.findall(error)]


def _add(results: Results, trial: Trial) -> None:
    """The first failure stands for the target, and its other fresh runs are the retries."""
    label, runs = trial.label, [(run, run.cases) for run in trial.described if run.cases]
    failures = [(run, report) for run, report in runs if run.outcome is Outcome.FAILED]
    first, report = (failures or runs)[0]
    # Where the target is still failing, it passed only on other inputs or with other seeds.
    others = [each for each in (failures if trial.is_failing else runs) if failures and each[0] is not first]
    retries = [report for run, report in others if not run.cached and not run.overruled]
    other_seeds = [report for run, report in others if run.overruled]
    results.cases += _with_failures_of(report.cases, retries, other_seeds)
    if crash := next(filter(None, (each.crash for each in (report, *other_seeds))), ""):
        results.crashes[label] = crash
    if retries:
        results.reruns[label] = retries
    if trial.failing_cases.doubt:
        results.incomplete.add(label)
    if trial.never_flaky:
        results.never_flaky.add(label)
    if not trial.runs:
        results.cached.add(label)
    if loss := trial.loss or report.doubt:
        results.lost[label] = loss
    results.notes += dict.fromkeys(report.note for _, report in runs if report.note)


def _with_failures_of(
    cases: Sequence[Case], retries: Sequence[CaseReport], other_seeds: Sequence[CaseReport]
) -> Sequence[Case]:
    """A passing case that fails in a retry is flaky. One that fails with another seed has failed."""
    if not retries and not other_seeds:
        return cases
    flaked, failed = (
        {case.name: case.error for report in reports for case in report.cases if case.status is FAILED}
        for reports in (retries, other_seeds)
    )
    not_passing = {case.name for case in cases if case.status is not PASSED}

    def revised(case: Case) -> Case:
        if case.name in failed and case.name not in not_passing:
            return structs.replace(case, status=FAILED, error=failed[case.name])
        if case.name in flaked and case.name not in not_passing:
            return structs.replace(case, retries=1, error=flaked[case.name])
        return case

    return list(map(revised, cases))
