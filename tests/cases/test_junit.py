from collections import Counter
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cases.junit import NESTING_LIMIT, parse_junit, read_junit
from orchestrator.model.cases import UnreadableCases

BAZELS = 'package="" id="0"'
OTHER_SUITE = '<testsuite name="[1]" tests="1"><testcase classname="C" name="a[1]"/></testsuite>'


def statuses(xml):
    return {case.name: case.status for case in read_junit(xml.encode())}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("testsuite-root", {"passed": 5}),
        ("testsuite-in-testsuite", {"passed": 5}),
        ("minimal-attributes", {"passed": 1, "skipped": 1, "failed": 2}),
        ("junit.multiresult", {"passed": 1, "skipped": 1, "failed": 2}),
        ("with-xml-entities", {"skipped": 2, "failed": 2}),
        ("unsupported-unicode", {"passed": 1, "skipped": 2, "failed": 4}),
        ("tst-disabled", {"passed": 6, "skipped": 5, "failed": 20}),
        ("mocha-latex-utensils", {"passed": 109}),
        ("bazel-suite-logs", {"failed": 1}),
    ],
)
def test_public_dialects(sample_data, name, expected):
    cases = read_junit((sample_data / f"junit/{name}.xml").read_bytes())
    assert Counter(case.status for case in cases) == expected
    assert any(case.stand_in for case in cases) == (name == "bazel-suite-logs")


@pytest.mark.parametrize("name", ["no-cases-but-tests", "non-junit", "pytest-corrupt-xml"])
def test_public_files_with_no_result(sample_data, name):
    with pytest.raises(UnreadableCases):
        read_junit((sample_data / f"junit/{name}.xml").read_bytes())


def test_a_failure_outranks_a_skip_and_attributes_give_a_status():
    assert statuses("""<testsuites><testsuite><testsuite>
        <testcase classname="C" name="a"><skipped/><error/></testcase></testsuite>
        <testcase name="b" status="notrun"/><testcase name="c" status="run" result="skipped"/>
        <testcase name="d" status="FAILED"/><testcase name="e" time="1,5"/></testsuite></testsuites>""") == {
        "C.a": "failed",
        "b": "skipped",
        "c": "skipped",
        "d": "failed",
        "e": "passed",
    }


def test_surefire_flakes_and_errors_of_a_suite():
    flake, of_suite = read_junit(
        b'<testsuite name="S"><testcase name="a"><flakyFailure/></testcase><error message="no db"/></testsuite>'
    )
    assert (flake.status, flake.retries) == ("passed", 1)
    assert (of_suite.name, of_suite.fatal, of_suite.error) == ("S", True, "no db")


@pytest.mark.parametrize("outer", ['name="C"', f'name="AllTests" {BAZELS}'])
def test_a_suite_may_count_the_cases_of_those_that_follow_it(outer):
    failing = '<testsuite name="[2]"><testcase classname="C" name="a[2]"><failure/></testcase></testsuite>'
    xml = f'<testsuites><testsuite {outer} tests="2" failures="1"/>{OTHER_SUITE}{failing}</testsuites>'
    assert statuses(xml) == {"C.a[1]": "passed", "C.a[2]": "failed"}


def test_bazels_runner_counts_the_cases_that_a_filter_left_out():
    xml = f'<testsuites>{OTHER_SUITE}<testsuite name="[2]" {BAZELS} tests="1"/></testsuites>'
    assert statuses(xml) == {"C.a[1]": "passed"}


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ('<testcase name="" classname="" status="run"><failure message="no db"/></testcase>', "Suite"),
        ('<testcase time="0.001"/>', "Suite"),
        (
            '<testcase classname="pytest" name="internal"><error message="internal error"/></testcase>',
            "pytest.internal",
        ),
    ],
    ids=["googletest's set-up", "pytest's interruption", "pytest's own error"],
)
def test_a_failure_outside_any_case_ends_the_run(case, name):
    [found] = read_junit(f'<testsuite name="Suite">{case}</testsuite>'.encode())
    assert (found.name, found.status, found.fatal) == (name, "failed", True)


def test_bazels_stand_in_is_told_from_a_case():
    xml = '<testsuite name="p/t"><testcase name="p/t" status="run"/><system-out>\n{}\nok 1</system-out></testsuite>'
    stand_in = parse_junit(xml.format("Generated test.log (if the file is not UTF-8):").encode())
    assert (stand_in.cases[0].stand_in, stand_in.stand_in_log) == (True, "ok 1")
    assert not read_junit(xml.format("hello").encode())[0].stand_in


@pytest.mark.parametrize(
    ("xml", "why"),
    [
        ('<testsuite tests="3"/>', "counts 3 tests but lists none"),
        ('<testsuite failures="1"><testcase name="a"/></testsuite>', "counts failures but lists none"),
        (f'<testsuites><testsuite name="Lost" tests="1"/>{OTHER_SUITE}</testsuites>', '"Lost" counts 1 tests'),
        (f'<testsuites>{OTHER_SUITE}<testsuite name="C" tests="1"/></testsuites>', '"C" counts 1 tests'),
        (f'<testsuites><testsuite name="C" failures="1"/>{OTHER_SUITE}</testsuites>', "counts failures but"),
        (f'<testsuites><testsuite {BAZELS} failures="1"/>{OTHER_SUITE}</testsuites>', "counts failures but"),
        (f'<testsuites><testsuite {BAZELS} tests="2"/></testsuites>', "counts 2 tests but lists none"),
        ('<testsuite><testcase name="a"/>', "cut short"),
        ("<html/>", "not JUnit XML"),
        ('<!DOCTYPE t [<!ENTITY a "b">]><testsuite name="&a;"/>', "never expanded"),
        ("<testsuite>" * (NESTING_LIMIT + 1), "nested deeper"),
    ],
)
def test_refusals_say_why(xml, why):
    with pytest.raises(UnreadableCases, match=why):
        read_junit(xml.encode())


@pytest.mark.parametrize(("declared", "actual"), [("UTF-8", "utf-16"), ("UTF-16", "utf-8-sig"), ("latin1", "latin1")])
def test_encodings(declared, actual):
    xml = f'<?xml version="1.0" encoding="{declared}"?><testsuite><testcase name="café"/></testsuite>'
    assert read_junit(xml.encode(actual))[0].name == "café"


def test_colour_codes_do_not_cost_the_results():
    xml = '<testsuite><testcase name="a"><failure>\x1b[31m&#27;red\0</failure></testcase></testsuite>'
    assert statuses(xml) == {"a": "failed"}


@given(st.lists(st.tuples(st.text(st.characters(categories=["L", "P"]), min_size=1), st.booleans())), st.data())
def test_a_file_is_read_whole_or_not_at_all(cases, data):
    body = "".join(f"<testcase name={quoteattr(name)}>{'<failure/>' * fails}</testcase>" for name, fails in cases)
    xml = f"<testsuite>{body}</testsuite>".encode()
    assert [(case.name, case.status == "failed") for case in read_junit(xml)] == cases
    with pytest.raises(UnreadableCases):
        read_junit(xml[: data.draw(st.integers(0, len(xml) - 1))])
