"""A comparison with the baseline as XML: our own `regression_detection`, and JUnit for CI dashboards."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement

from orchestrator.cases.common import gist
from orchestrator.model.cases import FAILED, PASSED, SKIPPED, Case, key_of
from orchestrator.model.text import inert
from orchestrator.model.verdicts import Verdict
from orchestrator.report.baseline_section import BaselineSection, advice, certainty
from orchestrator.report.junit import as_xml, cases_of_the_command, document, remark, testcase

_SUITE = "testset check"


def render_detection(section: BaselineSection) -> bytes:
    root = Element("regression_detection")
    _add_fields(
        root,
        timestamp=section.timestamp,
        baseline_date=section.baseline_date,
        regressions_found=len(section.regressions),
        flaky_tests_found=len(section.flaky),
        summary=section.summary,
        verdict=section.judgement.verdict,
    )
    regressions, flaky = SubElement(root, "regressions"), SubElement(root, "flaky_tests")
    for item in section.regressions:
        _add_fields(
            SubElement(regressions, "regression"),
            test_name=item.case.name,
            test_file=item.case.file,
            baseline_status=PASSED,
            current_status=FAILED,
            error_message=item.error,
            confirmed=str(item.is_confirmed).lower(),
        )
    for item in section.flaky:
        _add_fields(
            SubElement(flaky, "flaky"),
            test_name=item.case.name,
            test_file=item.case.file,
            retries_needed=item.failed_retries + 1,
            recommendation=advice(item),
        )
    return as_xml(root)


def render_junit(section: BaselineSection) -> bytes:
    """It is red exactly when the check is, so a failure that does not block is a skip that says why."""
    build_errors = [section.broken_build] if section.broken_build and not section.accepted else []
    blocked_otherwise = replace(section.judgement, build_errors=build_errors, blockers=())
    of_command = cases_of_the_command(
        replace(blocked_otherwise, nothing_to_test=section.judgement.verdict is not Verdict.NO_TESTS)
    )
    return document(_SUITE, {_SUITE: [*of_command, *_cases(section)]}, datetime.fromisoformat(section.timestamp))


def _cases(section: BaselineSection) -> Iterator[Element]:
    for item in section.judgement.cases:
        kind, tag = ("flaky", "flakyFailure") if item.is_flaky else (f"regression ({certainty(item)})", "skipped")
        yield _element(item.case, "failure" if item.blocking else tag, f"{kind}: {gist(item.error)}", item.error)
    shown, flaky = {id(item.case) for item in section.judgement.cases}, {key_of(item.case) for item in section.flaky}
    for case in section.cases:
        if id(case) in shown or (case.retries and key_of(case) in flaky):
            continue
        if case.status is FAILED:
            kind = "still failing" if key_of(case) in section.known_failures else "failing, but not a regression"
            yield _element(case, "skipped", f"{kind}: {gist(case.error)}")
        else:
            yield _element(case, "skipped" if case.status is SKIPPED else "")


def _element(case: Case, tag: str, message: str = "", text: str = "") -> Element:
    element = testcase(case.name, case.file, case.duration_ms)
    if tag:
        remark(element, tag, case.status, message, text)
    return element


def _add_fields(parent: Element, **fields: object) -> None:
    for name, value in fields.items():
        SubElement(parent, name).text = inert(str(value))
