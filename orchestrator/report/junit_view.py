"""The report as JUnit XML: a case for each test target, with flakes and reruns as Maven Surefire writes them."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.records import Run
from orchestrator.model.results import Failure
from orchestrator.model.text import inert
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.report.junit import COMMAND_SUITE, cases_of_the_command, document, remark, testcase
from orchestrator.report.model import Report


def render(report: Report) -> bytes:
    suites = defaultdict(list, {COMMAND_SUITE: cases_of_the_command(report.judgement)})
    for label, test in report.judgement.tests.items():
        suites[labels.package_of(label)].append(_case_of_test(label, test))
    return document(report.variant or COMMAND_SUITE, suites, report.created)


def _case_of_test(label: Label, test: TestVerdict) -> Element:
    case = testcase(label, labels.package_of(label), sum(run.duration_ms or 0 for run in test.runs))
    failure = test.failure or Failure()
    failed_runs = [run for run in test.runs if not run.passed]
    if test.result in (Result.BUILD_FAILED, Result.INCONCLUSIVE):
        remark(case, "error", test.result, test.reason, test.reason)
    elif test.blocking:
        remark(case, "failure", test.result, test.reason, _details(failure.cases, failure.error))
        _add_runs(case, "rerunFailure", failed_runs[1:], failure)
    elif test.result is Result.FLAKE:
        _add_runs(case, "flakyFailure", failed_runs or [Run(passed=False, commit=None)], failure)
    elif test.result is not Result.PASSED:
        SubElement(case, "skipped", message=inert(f"{test.result}: {test.reason}"))
    if failure.log_tail:
        SubElement(case, "system-out").text = inert(failure.log_tail)
    return case


def _add_runs(case: Element, tag: str, runs: Sequence[Run], first: Failure) -> None:
    for run in runs:
        # Only the first failure's text is kept.
        error = first.error if run.signature in (None, first.signature) else f"another error ({run.signature})"
        attempt = remark(case, tag, Result.FAILED, error or "failed")
        SubElement(attempt, "stackTrace").text = _details(run.cases, error)


def _details(cases: Sequence[str], error: str) -> str:
    return inert("\n".join([*(f"Failing case: {name}" for name in cases), error]))
