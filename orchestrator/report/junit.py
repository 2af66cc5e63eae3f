"""The one JUnit writer."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.model.text import inert
from orchestrator.model.verdicts import Judgement, Verdict

COMMAND_SUITE = "testset"
_TALLIES = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def testcase(name: str, classname: str, milliseconds: int | None = None) -> Element:
    return Element("testcase", name=inert(name), classname=inert(classname), time=f"{(milliseconds or 0) / 1000:.3f}")


def remark(case: Element, tag: str, kind: str, message: str, text: str = "") -> Element:
    element = SubElement(case, tag, message=inert(message).partition("\n")[0], type=str(kind))
    element.text = inert(text)
    return element


def add_owners(case: Element, owners: Sequence[str]) -> None:
    if owners:
        case.insert(0, properties := Element("properties"))
        SubElement(properties, "property", name="owner", value=inert(" ".join(owners)))


def cases_of_the_command(judgement: Judgement) -> list[Element]:
    """What keeps the verdict from being a pass and belongs to no test. Without these the file could look green."""
    problems = {
        ("build", "error"): judgement.build_errors,
        ("blocked", "failure"): judgement.blockers,
        ("inconclusive", "error"): judgement.inconclusive,
        ("interrupted", "error"): ["the command was interrupted"] if judgement.interrupted else [],
        ("no_tests", "error"): ["no test ran"] if judgement.verdict is Verdict.NO_TESTS else [],
    }
    cases = []
    for (name, tag), messages in problems.items():
        if messages:
            cases.append(testcase(name, COMMAND_SUITE))
            remark(cases[-1], tag, name, messages[0], "\n".join(messages))
    return cases


def document(name: str, suites: Mapping[str, Sequence[Element]], created: datetime) -> bytes:
    root = Element("testsuites", _totals(name, [case for cases in suites.values() for case in cases]))
    for suite, cases in suites.items():
        if cases:
            # JUnit's schema allows no time zone.
            SubElement(root, "testsuite", _totals(suite, cases), timestamp=f"{created:%Y-%m-%dT%H:%M:%S}").extend(cases)
    return as_xml(root)


def as_xml(root: Element) -> bytes:
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'.encode()


def _totals(name: str, cases: Sequence[Element]) -> dict[str, str]:
    return {
        "name": inert(name),
        "tests": str(len(cases)),
        **{total: str(sum(case.find(tag) is not None for case in cases)) for total, tag in _TALLIES.items()},
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }
