import pytest

from orchestrator.model.filters import narrows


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
        "--color=yes total",
    ],
)
def test_arguments_that_leave_out_cases(arguments):
    assert narrows(arguments.split(), {})
    assert narrows([], {"PYTEST_ADDOPTS": arguments})


@pytest.mark.parametrize("arguments", ["", "-v", "-test.v", "--gtest_color=yes", "--log-level debug", "--nocapture"])
def test_arguments_that_leave_the_target_whole(arguments):
    assert not narrows(arguments.split(), {"TESTBRIDGE_TEST_ONLY": ""})
