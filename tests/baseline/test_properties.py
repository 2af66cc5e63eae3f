from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.baseline.comparison import compare
from orchestrator.baseline.format import decode_tests, encode_tests
from orchestrator.baseline.paths import aligned_with, relative_to
from orchestrator.baseline.results import Results
from orchestrator.cases.narrowing import filter_for
from orchestrator.model.cases import FAILED, PASSED, Case, CaseStatus

cases = st.lists(st.builds(Case, st.sampled_from("abc"), st.sampled_from(CaseStatus), st.sampled_from(["x", "y"])))


@given(cases)
def test_nothing_changes_against_itself(suite):
    found = compare(suite, Results(suite))
    assert not (found.suspects or found.new or found.fixed or found.missing)


@given(cases, st.data())
def test_breaking_any_passing_case_is_one_regression(suite, data):
    suite = [*suite, Case("a", PASSED, "x")]
    index = data.draw(st.sampled_from([index for index, case in enumerate(suite) if case.status is PASSED]))
    broken = Case(suite[index].name, FAILED, suite[index].file)
    found = compare(suite, Results([*suite[:index], broken, *suite[index + 1 :]]))
    assert [suspect.case for suspect in found.regressions] == [broken]


@given(cases, cases)
def test_every_failure_is_listed_once(before, now):
    found = compare(before, Results(now))
    assert len([*found.suspects, *found.new_failures, *found.still_failing]) == sum(c.status is FAILED for c in now)


@given(st.lists(st.builds(Case, st.text(), st.sampled_from(CaseStatus), st.text(), st.integers(0, 10**9), st.text())))
def test_the_format_keeps_every_case(suite):
    assert decode_tests(b"".join(encode_tests(Results(suite)))).cases == suite


def test_files_with_one_name_stay_apart_across_checkouts():
    def at(root):
        return relative_to(Path("/here"), Results([Case("t", PASSED, f"{root}{part}/index.js") for part in "ab"]))

    assert [case.file for case in aligned_with(at("/here/"), at("C:\\ci\\")).cases] == ["a/index.js", "b/index.js"]


def test_each_framework_gets_a_filter_that_it_understands():
    suspects = [Case("Cart.total[1]", FAILED, group="Cart"), Case("Cart.tax", FAILED, group="Cart")]
    assert filter_for(suspects, b"== test session starts ==") == "total or tax"
    assert filter_for(suspects[1:] * 2, b"[----------] 2 tests from Cart") == "Cart.tax"
    assert filter_for([*suspects, Case("TestCoupon/ten", FAILED)], b"") == "total|tax|TestCoupon"
