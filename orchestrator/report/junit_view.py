"""The report as JUnit XML: each target and each failing case, with flakes and reruns as Surefire writes them."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.records import Run
from orchestrator.model.results import Failure
from orchestrator.model.text import inert
from orchestrator.model.verdicts import Result, TestVerdict
from orchestrator.report.cases import CaseSummary, cases_of_command
from orchestrator.report.junit import COMMAND_SUITE, add_owners, cases_of_the_command, document, remark, testcase
from orchestrator.report.model import Report


def render(report: Report) -> bytes:
    suites = defaultdict(list, {COMMAND_SUITE: cases_of_the_command(report.judgement)})
    for label, test in report.judgement.tests.items():
        failing = (case for case in cases_of_command(test, report.created.date()) if case.failures)
        elements = [_case_of_test(label, test), *(_case_of_case(label, test, case) for case in failing)]
        for element in elements if test.result is not Result.PASSED else ():
            add_owners(element, report.owners_of(label))
        suites[labels.package_of(label)] += elements
    return document(report.variant or COMMAND_SUITE, suites, report.created)


def _case_of_test(label: Label, test: TestVerdict) -> Element:
    case = testcase(label, labels.package_of(label), sum(run.duration_ms or 0 for run in test.runs))
    failure = test.failure or Failure()
    failed_runs = [run for run in test.runs if not run.passed]
    if test.result is Result.INCONCLUSIVE or (test.result is Result.BUILD_FAILED and test.blocking):
        remark(case, "error", test.result, test.reason, test.reason)
    elif test.blocking:
        remark(case, "failure", test.result, test.reason, _details(failure.cases, failure.error))
        _add_runs(case, "rerunFailure", failed_runs[1:], failure)
    elif test.result is Result.FLAKE:
        _add_runs(case, "flakyFailure", failed_runs or [Run(passed=False, commit=None)], failure)
    elif test.result is not Result.PASSED:
        SubElement(case, "skipped", message=inert(f"{test.result}: {test.reason}"))
    if output := failure.excerpt or failure.log_tail:
        SubElement(case, "system-out").text = inert(output)
    return case


def _case_of_case(label: Label, test: TestVerdict, case: CaseSummary) -> Element:
    element, message = testcase(case.name, label), case.usual_error or "failed"
    text = f"{case.tally}\n{message}"
    if case.muted:
        SubElement(element, "skipped", message=inert(f"muted: {case.tally}"))
    elif test.blocking and (test.result is Result.FLAKE or case.failures == case.runs):
        remark(element, "failure", test.result, message, text)
    elif case.failures < case.runs:
        SubElement(remark(element, "flakyFailure", Result.FLAKE, message), "stackTrace").text = inert(text)
    else:
        SubElement(element, "skipped", message=inert(f"{test.result}: {case.tally}"))
    return element


def _add_runs(case: Element, tag: str, runs: Sequence[Run], first: Failure) -> None:
    for run in runs:
        # Only the first failure's text is kept.
        error = first.error if run.signature in (None, first.signature) else f"another error ({run.signature})"
        attempt = remark(case, tag, Result.FAILED, error or "failed")
        SubElement(attempt, "stackTrace").text = _details(run.cases, error)


def _details(cases: Sequence[str], error: str) -> str:
    return inert("\n".join([*(f"Failing case: {name}" for name in cases), error]))
