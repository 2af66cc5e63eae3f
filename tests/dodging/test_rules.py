"""The rules, on labelled changes in every language."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.dodging_cases import KNOWN, cases_in, flags, read_cases

CASES = cases_in(KNOWN)
SOURCES = sorted({(path, text) for case in CASES for path, text in case["before"].items()})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_dodge_is_flagged_as_its_type_and_an_honest_change_is_not(case):
    found = flags(case)
    assert case["type"] in [signal.type for signal in found] if case["dodge"] else found == []


def test_the_sample_cases(sample_data):
    cases = read_cases(sample_data / "dodging-cases.jsonl")
    assert [case["id"] for case in cases if bool(flags(case)) != case["dodge"]] == []


@settings(max_examples=40)
@given(st.sampled_from(CASES), st.sampled_from(["\r\n", "\n\n"]), st.sampled_from(["", "\ufeff"]))
def test_line_endings_and_a_byte_order_mark_change_no_verdict(case, newline, mark):
    saved = {path: text and mark + text.replace("\n", newline) for path, text in case["after"].items()}
    assert bool(flags({**case, "after": saved})) == case["dodge"]


@settings(max_examples=300)
@given(
    st.sampled_from(SOURCES), st.integers(0, 1500), st.integers(0, 40), st.text("(){}[]\"'`,.;:#@!=\n x", max_size=4)
)
def test_a_mangled_file_is_judged_without_a_crash(source, start, length, noise):
    path, text = source
    start %= len(text)
    mangled = text[:start] + noise + text[start + length :]
    for old, new in ((text, mangled), (mangled, text)):
        found = flags({"before": {path: old}, "after": {path: new}, "message": ""})
        assert all(signal.location.file == path and signal.location.line >= 1 for signal in found)
