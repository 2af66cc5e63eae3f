import pytest

from orchestrator.model.filters import narrows
from tests.ingest.streams import as_json, read, stream


@pytest.mark.parametrize(
    "arguments",
    [
        "--gtest_filter=Cart.*",
        "--gtest_list_tests",
        "--test_filter=Cart",
        "-k total",
        "-ktotal",
        "-m slow",
        "--deselect=cart_test.py::test_total",
        "--collect-only",
        "-test.run=TestTotal",
        "-test.short",
        "--testNamePattern=total",
        "CartTest.test_total",
        "-v CartTest.test_total",
        "--color=yes cart::total",
    ],
)
def test_arguments_that_leave_out_cases(arguments):
    assert narrows(arguments.split(), {})
    assert narrows([], {"PYTEST_ADDOPTS": arguments})


@pytest.mark.parametrize(
    "arguments", ["", "-v", "-test.v", "--gtest_color=yes", "--log-level debug", "--nocapture", "fast"]
)
def test_arguments_that_leave_the_target_whole(arguments):
    assert not narrows(arguments.split(), {"TESTBRIDGE_TEST_ONLY": ""})


@pytest.mark.parametrize(("kind", "is_filtered"), [("rust_test", True), ("sh_test", False)])
def test_a_bare_word_names_a_case_where_the_framework_takes_it_so(kind, is_filtered):
    events = as_json(stream({"//a:t": "P"}, flags=["--test_arg=total"]))
    (saved,) = read(events.replace(b'"testSize"', f'"targetKind": "{kind} rule", "testSize"'.encode()))
    assert saved.result.filtered is is_filtered
