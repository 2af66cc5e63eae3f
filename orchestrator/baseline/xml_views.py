"""The findings as XML: our own `regression_detection`, and JUnit for CI dashboards."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.baseline.findings import Findings, Flag, advice, standing
from orchestrator.baseline.matching import key_of
from orchestrator.baseline.results import FAILED, PASSED, SKIPPED
from orchestrator.baseline.signs import gist
from orchestrator.model.cases import Case
from orchestrator.model.text import inert
from orchestrator.model.verdicts import Verdict


def render_detection(findings: Findings) -> bytes:
    found = findings.comparison
    root = Element("regression_detection")
    _add_fields(
        root,
        timestamp=findings.timestamp,
        baseline_date=findings.baseline_date,
        regressions_found=len(found.regressions),
        flaky_tests_found=len(found.flaky),
        summary=findings.summary,
        verdict=findings.verdict,
    )
    regressions, flaky = SubElement(root, "regressions"), SubElement(root, "flaky_tests")
    for item in found.regressions:
        _add_fields(
            SubElement(regressions, "regression"),
            test_name=item.case.name,
            test_file=item.case.file,
            baseline_status=PASSED,
            current_status=FAILED,
            error_message=item.error,
            confirmed=str(item.confirmed).lower(),
        )
    for item in found.flaky:
        _add_fields(
            SubElement(flaky, "flaky"),
            test_name=item.case.name,
            test_file=item.case.file,
            retries_needed=item.failed_retries + 1,
            recommendation=advice(item),
        )
    return _document(root)


def render_junit(findings: Findings) -> bytes:
    """It is red exactly when the check is, so a failure that does not block is a skip that says why."""
    cases = [*_problems(findings), *_cases(findings)]
    tallies = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {total: str(sum(case.find(tag) is not None for case in cases)) for total, tag in tallies.items()}
    root = Element("testsuites", totals, name="testset check", tests=str(len(cases)))
    # JUnit's schema allows no time zone.
    SubElement(root, "testsuite", root.attrib, timestamp=findings.timestamp.removesuffix("+00:00")).extend(cases)
    return _document(root)


def _problems(findings: Findings) -> Iterator[Element]:
    build = findings.present.build
    broke = build and Flag.BUILD_REGRESSION in findings.flags and not findings.accepted
    problems = {
        "build": [build.summary or "the build failed"] if build and broke else [],
        "inconclusive": findings.gaps,
        "interrupted": ["the command was interrupted"] if findings.interrupted else [],
        "no_tests": ["no test ran"] if findings.verdict is Verdict.NO_TESTS else [],
    }
    for name, messages in problems.items():
        if messages:
            yield _element(Case(name, FAILED, "testset"), "error", messages[0], "\n".join(messages))


def _cases(findings: Findings) -> Iterator[Element]:
    found = findings.comparison
    for item in found.suspects:
        kind, tag = ("flaky", "flakyFailure") if item.cleared else (f"regression ({standing(item)})", "skipped")
        yield _element(
            item.case, "failure" if findings.blocks(item) else tag, f"{kind}: {gist(item.error)}", item.error
        )
    shown, flaky = {id(item.case) for item in found.suspects}, {key_of(item.case) for item in found.flaky}
    for case in findings.present.cases:
        if id(case) in shown or (case.retries and key_of(case) in flaky):
            continue
        if case.status is FAILED:
            kind = "still failing" if key_of(case) in found.known_failures else "failing, but not a regression"
            yield _element(case, "skipped", f"{kind}: {gist(case.error)}")
        else:
            yield _element(case, "skipped" if case.status is SKIPPED else "")


def _element(case: Case, tag: str, message: str = "", text: str = "") -> Element:
    seconds = f"{(case.duration_ms or 0) / 1000:.3f}"
    element = Element("testcase", name=inert(case.name), classname=inert(case.file), time=seconds)
    if tag:
        SubElement(element, tag, message=inert(message).partition("\n")[0]).text = inert(text)
    return element


def _add_fields(parent: Element, **fields: object) -> None:
    for name, value in fields.items():
        SubElement(parent, name).text = inert(str(value))


def _document(root: Element) -> bytes:
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()
