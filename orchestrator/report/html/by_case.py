"""A comparison with the baseline judges cases, and the page lists tests. This says of each test what its cases show."""

from collections import defaultdict
from dataclasses import replace

from orchestrator.model.cases import Case
from orchestrator.model.labels import Label
from orchestrator.model.text import listed
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.report.baseline_section import BaselineSection, certainty, retries_needed
from orchestrator.report.model import Report

_FAILURES = (Result.FAILED, Result.QUARANTINED)


def restated_by_case(report: Report) -> Report:
    if not (baseline := report.baseline):
        return report
    findings, today = _findings(baseline), report.created.date()
    blocking = {each.case.file for each in baseline.judgement.cases if each.blocking}
    broke_build = baseline.broken_build and not baseline.accepted
    new_errors = {case.file: case.error for case in baseline.new_failures}

    def restated(label: Label, test: TestVerdict) -> TestVerdict:
        if test.result is Result.BUILD_FAILED and broke_build and label in new_errors and not test.blocking:
            return replace(test, blocking=True, reason=new_errors[label])
        if label in blocking and not test.blocking:
            return replace(test, blocking=True, reason=f"{test.reason}; {findings[label]}")
        # Under `check` the target's own runs tell only part of it: a retry of just its failing cases is not among them.
        if report.is_judged_by_case and label in findings and test.result in _FAILURES:
            mute = test.record.mute if test.record.muted_on(today) else None
            return replace(
                test, reason=findings[label] + (f"; muted until {mute.until}: {mute.reason}" if mute else "")
            )
        return test

    tests = {label: restated(label, test) for label, test in report.judgement.tests.items()}
    return replace(report, judgement=replace(report.judgement, tests=tests))


def _findings(baseline: BaselineSection) -> dict[str, str]:
    """For each file with a failure, a sentence."""
    accepted = "; accepted as the baseline" if baseline.accepted else ""
    remarks: list[tuple[Case, str]] = [
        *((each.case, f"regressed ({certainty(each)}{accepted})") for each in baseline.regressions),
        *((each.case, f"flaked ({retries_needed(each)})") for each in baseline.flaky),
        *((case, "failed (not in the baseline)") for case in baseline.new_failures),
        *((case, "failed at the baseline too") for case in baseline.still_failing),
    ]
    names: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case, remark in remarks:
        names[case.file][remark].append(case.name)
    return {
        file: "; ".join(f"{_subject(file, cases)} {remark}" for remark, cases in found.items())
        for file, found in names.items()
    }


def _subject(file: str, cases: list[str]) -> str:
    """A target that names no cases is its own only case."""
    return "it" if cases == [file] else f"{'case' if len(cases) == 1 else 'cases'} {listed(cases)}"
