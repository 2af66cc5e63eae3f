from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cases.common import gist
from orchestrator.cases.junit import read_junit
from orchestrator.cases.logs import read_log
from orchestrator.model.cases import UNNAMED

REPORTS = Path(__file__).with_name("reports")
FRAMEWORKS = ["pytest", "unittest", "go", "cargo", "tap"]


def log(name):
    return (REPORTS / f"{name}.log").read_bytes()


def failures(reading):
    return {case.name: case.error for case in reading.cases if case.status == "failed"}


@pytest.mark.parametrize(
    ("framework", "counts", "name", "error"),
    [
        ("pytest", (3, 3, 2), "test_cart.test_saved", "ConnectionError: the database is down"),
        ("unittest", (2, 2, 1), "test_cart.CartTest.test_total", "AssertionError: 4 != 5"),
        ("go", (3, 3, 1), "TestCoupon/ten_percent", "cart_test.go:7: refused"),
        ("cargo", (2, 1, 1), "tests::adds_up", "assertion `left == right` failed"),
        ("tap", (2, 2, 1), "cart > adds up", "4 !== 5"),
    ],
)
def test_real_logs(framework, counts, name, error):
    reading = read_log(log(f"{framework}-broken"))
    found = Counter(case.status for case in reading.cases)
    assert (found["passed"], found["failed"], found["skipped"]) == counts
    assert error in failures(reading)[name]
    green = read_log(log(f"{framework}-green"))
    assert not (failures(green) or green.incomplete or green.crashes or reading.incomplete or reading.crashes)


def test_pytests_log_and_xml_name_cases_alike():
    from_xml = read_junit((REPORTS / "pytest-broken.xml").read_bytes())
    assert {(c.name, c.status) for c in read_log(log("pytest-broken")).cases} == {(c.name, c.status) for c in from_xml}


def test_a_quiet_log_counts_the_passes_that_it_does_not_name():
    reading = read_log(log("pytest-quiet"))
    assert [case.name for case in reading.cases if case.status == "passed"] == [UNNAMED] * 3
    assert len(failures(reading)) == 3


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_what_ci_does_to_a_log_changes_nothing(framework):
    plain = log(f"{framework}-broken")
    dressed = b"".join(b"2026-01-02T03:04:05.678Z \x1b[1m" + line + b"\x1b[0m\r\n" for line in plain.splitlines())
    assert read_log(dressed) == read_log(plain)


@pytest.mark.parametrize("framework", ["pytest", "unittest", "cargo", "tap"])
def test_a_log_cut_at_any_line_hides_no_failure(framework):
    lines = log(f"{framework}-broken").splitlines(keepends=True)
    whole = read_log(b"".join(lines))
    for end in range(len(lines)):
        cut = read_log(b"".join(lines[:end]))
        assert cut is None or cut.incomplete or failures(cut).keys() == failures(whole).keys(), end


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1..3\nok 1\nnot ok 2 - b # TODO later\nnot ok 3 c\n", {"test 1": "passed", "b": "skipped", "c": "failed"}),
        ("test_a (m.C) ... ok\n\nRan 1 test in 0.1s\n\nOK\n", {"m.C.test_a": "passed"}),
        ("[gw0] [ 50%] PASSED t.py::a \n== 1 passed in 0.1s ==\n", {"t.a": "passed"}),
        ("t.py::a hello\nFAILED\n== 1 failed in 0.1s ==\n", {"t.a": "failed"}),
        ("=== RUN   TestA\n--- PASS: TestA (0.00s)\nPASS\n", {"TestA": "passed"}),
        ("FAIL\tshop/tax [build failed]\n", {"TestMain": "failed"}),
    ],
)
def test_other_forms(text, expected):
    reading = read_log(text.encode())
    assert ({case.name: case.status for case in reading.cases}, reading.incomplete) == (expected, "")


@pytest.mark.parametrize("text", ["", "All good\nok\nPASS\n", "ok then, FAILED to connect\n"])
def test_other_output_is_not_a_log(text):
    assert read_log(text.encode()) is None


@given(st.lists(st.sampled_from([line for name in FRAMEWORKS for line in log(f"{name}-broken").splitlines()])))
def test_lines_in_any_order_are_no_crash(lines):
    reading = read_log(b"\n".join(lines))
    assert reading is None or all(case.name for case in reading.cases)


def test_a_bracket_in_a_folders_name_is_no_parameter():
    (case,) = read_log(b"app/[id]/test_page.py::test_title[a::b] PASSED\n1 passed in 0.1s\n").cases
    assert (case.file, case.name) == ("app/[id]/test_page.py", "app.[id].test_page.test_title[a::b]")


def test_the_gist_of_a_googletest_comparison_has_both_sides():
    error = (
        "a_test.cc:7\nExpected equality of these values:\n  paid\n    Which is: 721\n  total\n    Which is: 722\nmore"
    )
    assert gist(error).endswith("paid\nWhich is: 721\ntotal\nWhich is: 722")
