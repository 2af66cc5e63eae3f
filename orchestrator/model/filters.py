"""Tells when a test is asked to run only some of its cases."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

FILTER_VARIABLE = "TESTBRIDGE_TEST_ONLY"
"""How `--test_filter` reaches a test."""
FAIL_FAST_VARIABLE = "TESTBRIDGE_TEST_RUNNER_FAIL_FAST"

# The options with which googletest, pytest, unittest, JUnit, Go, Rust, Jest and Mocha pick or only list cases.
_NARROWING_OPTION = re.compile(
    r"-[fgkmt](=.*)?|-k.+|--?test\.(run|skip|short|list)\b.*"
    r"|--?[\w.-]*(filter|grep|only|select|skip|exclude|ignore|pattern|list|collect|last-failed)[\w-]*(=.*)?",
    re.IGNORECASE | re.DOTALL,
)
_LIKE_A_CASE = re.compile(r"test|::", re.IGNORECASE)
RULES_THAT_TAKE_CASE_NAMES = ("py_test", "rust_test")
"""Their frameworks take any bare word for the name of a case."""


def narrows(arguments: Sequence[str], variables: Mapping[str, str]) -> bool:
    """Whether further arguments and variables for every test leave out cases, whatever the framework."""
    if variables.get(FILTER_VARIABLE) or variables.get("GTEST_FILTER"):
        return True
    words = [*arguments, *variables.get("PYTEST_ADDOPTS", "").split()]
    return any(map(_NARROWING_OPTION.fullmatch, words)) or any(map(_LIKE_A_CASE.search, bare_words(words)))


def bare_words(arguments: Sequence[str]) -> list[str]:
    """The arguments that are neither options nor their values."""
    return [
        word
        for before, word in pairwise(["", *arguments])
        if word and word[0] != "-" and (not before.startswith("-") or "=" in before or before in ("--", "-v", "-q"))
    ]
