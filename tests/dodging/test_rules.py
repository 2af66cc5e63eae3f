"""The rules, on labelled changes in every language."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.dodging_cases import KNOWN, cases_in, flags, read_cases

CASES = cases_in(KNOWN)
SOURCES = sorted({(path, text) for case in CASES for path, text in case["before"].items()})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_dodge_is_flagged_as_its_type_and_an_honest_change_is_not(case):
    found = flags(case)
    if case["dodge"]:
        assert [signal for signal in found if case["type"] in (signal.type, "any")]
    else:
        assert found == []


def test_the_sample_cases(sample_data):
    cases = read_cases(sample_data / "dodging-cases.jsonl")
    assert [case["id"] for case in cases if bool(flags(case)) != case["dodge"]] == []


def misjudged_when_saved(cases, save):
    resaved = ({**case, "after": {path: text and save(text) for path, text in case["after"].items()}} for case in cases)
    return [case["id"] for case in resaved if bool(flags(case)) != case["dodge"]]


def test_line_endings_and_a_byte_order_mark_change_no_verdict():
    assert misjudged_when_saved(CASES, lambda text: "\ufeff" + text.replace("\n", "\r\n")) == []


def test_blank_lines_change_no_verdict_unless_they_cut_a_continued_line():
    is_continued = re.compile(r"\\\n|>-\n|/// ```").search
    cases = [case for case in CASES if not any(is_continued(text or "") for text in case["after"].values())]
    assert misjudged_when_saved(cases, lambda text: text.replace("\n", "\n\n")) == []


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
