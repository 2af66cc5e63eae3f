"""The report as JUnit XML: a case for each test target, with flakes and reruns as Maven Surefire writes them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.records import Run
from orchestrator.model.results import Failure
from orchestrator.model.text import inert
from orchestrator.model.verdicts import Judgement, Result, TestVerdict, Verdict
from orchestrator.report.model import Report

_COMMAND_SUITE = "testset"
_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> bytes:
    suites: defaultdict[str, list[Element]] = defaultdict(list)
    for case in _cases_of_the_command(report.judgement):
        suites[_COMMAND_SUITE].append(case)
    for label, test in report.judgement.tests.items():
        suites[labels.package_of(label)].append(_case_of_test(label, test))
    everything = [case for cases in suites.values() for case in cases]
    root = Element("testsuites", _totals(report.variant or _COMMAND_SUITE, everything))
    for name, cases in suites.items():
        started = report.created.strftime("%Y-%m-%dT%H:%M:%S")
        SubElement(root, "testsuite", _totals(name, cases), timestamp=started).extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()


def _cases_of_the_command(judgement: Judgement) -> Iterator[Element]:
    """What keeps the verdict from being a pass and belongs to no test. Without these the file could look green."""
    problems = {
        ("build", "error"): judgement.build_errors,
        ("blocked", "failure"): judgement.blockers,
        ("inconclusive", "error"): judgement.troubles,
        ("interrupted", "error"): ["the command was interrupted"] if judgement.interrupted else [],
        ("no_tests", "error"): ["no test ran"] if judgement.verdict is Verdict.NO_TESTS else [],
    }
    for (name, tag), messages in problems.items():
        if messages:
            case = Element("testcase", name=name, classname=_COMMAND_SUITE, time="0")
            _remark(case, tag, name, messages[0]).text = inert("\n".join(messages))
            yield case


def _case_of_test(label: Label, test: TestVerdict) -> Element:
    seconds = sum(run.duration_ms or 0 for run in test.runs) / 1000
    case = Element("testcase", name=inert(label), classname=inert(labels.package_of(label)), time=f"{seconds:.3f}")
    failure = test.failure or Failure()
    failed_runs = [run for run in test.runs if not run.passed]
    if test.result in (Result.BUILD_FAILED, Result.INCONCLUSIVE):
        _remark(case, "error", test.result, test.reason).text = inert(test.reason)
    elif test.blocking:
        _remark(case, "failure", test.result, test.reason).text = _details(failure.cases, failure.error)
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
        remark = _remark(case, tag, Result.FAILED, error or "failed")
        SubElement(remark, "stackTrace").text = _details(run.cases, error)


def _remark(case: Element, tag: str, kind: str, message: str) -> Element:
    return SubElement(case, tag, message=inert(message).partition("\n")[0], type=str(kind))


def _details(cases: Sequence[str], error: str) -> str:
    return inert("\n".join([*(f"Failing case: {name}" for name in cases), error]))


def _totals(name: str, cases: Sequence[Element]) -> dict[str, str]:
    return {
        "name": inert(name),
        "tests": str(len(cases)),
        **{total: str(sum(case.find(tag) is not None for case in cases)) for total, tag in _TALLIES.items()},
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }
