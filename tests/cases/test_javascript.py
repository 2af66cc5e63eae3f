from pathlib import Path

import pytest

from orchestrator.cases.javascript import read_jest, read_mocha
from orchestrator.model.cases import UnreadableCases

REPORTS = Path(__file__).with_name("reports")
READERS = [("jest", read_jest), ("mocha", read_mocha)]


@pytest.mark.parametrize(("name", "read"), READERS)
def test_namesakes_keep_their_order(name, read):
    cases = read((REPORTS / f"{name}-broken.json").read_bytes()).cases
    assert [(case.name, case.status) for case in cases if case.file == "/home/ci/shop/cart.test.js"] == [
        ("cart adds up", "failed"),
        ("cart takes a coupon", "passed"),
        ("cart takes a coupon", "failed"),
        ("cart prints a receipt", "skipped"),
    ]


@pytest.mark.parametrize(("name", "read"), READERS)
def test_a_failed_import_or_hook_is_fatal(name, read):
    (failure,) = (case for case in read((REPORTS / f"{name}-crash.json").read_bytes()).cases if case.status == "failed")
    assert (failure.fatal, failure.file) == (True, "/home/ci/shop/tax.test.js")
    assert "rates" in failure.error


def test_half_an_emoji_and_nan_do_not_cost_the_results():
    report = (
        rb'{"stats": {}, "tests": [{"title": "a \ud83d\ude00", "duration": NaN, "err": {"message": "cut \ud83d"}}]}'
    )
    (case,) = read_mocha(report).cases
    assert (case.name, case.error) == ("a \U0001f600", "cut ?")


def test_counts_with_nothing_behind_them_are_refused():
    with pytest.raises(UnreadableCases, match="counts failures"):
        read_mocha(b'{"stats": {"failures": 1}, "tests": [{"title": "a"}]}')
    with pytest.raises(UnreadableCases, match="counts 4 tests"):
        read_jest(b'{"numTotalTests": 4, "testResults": []}')
