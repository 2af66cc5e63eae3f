"""Tells when a test is asked to run only some of its cases."""

import re
from collections.abc import Mapping, Sequence

FILTER_VARIABLE = "TESTBRIDGE_TEST_ONLY"
"""How `--test_filter` reaches a test."""

# The options with which googletest, pytest, unittest, JUnit, Go, Rust, Jest and Mocha pick or only list cases.
_NARROWING_OPTION = re.compile(
    r"-[fgkmt](=.*)?|-k.+|--?test\.(run|skip|short|list)\b.*"
    r"|--?[\w.-]*(filter|grep|only|select|skip|exclude|ignore|pattern|list|collect|last-failed)[\w-]*(=.*)?",
    re.IGNORECASE | re.DOTALL,
)


def narrows(arguments: Sequence[str], variables: Mapping[str, str]) -> bool:
    """Whether further arguments and variables for every test leave out cases."""
    if variables.get(FILTER_VARIABLE) or variables.get("GTEST_FILTER"):
        return True
    words = [*arguments, *variables.get("PYTEST_ADDOPTS", "").split()]
    return any(
        _NARROWING_OPTION.fullmatch(word) if word.startswith("-") else _names_a_case(word, before)
        for before, word in zip(["", *words], words, strict=False)
    )


def _names_a_case(word: str, before: str) -> bool:
    """A bare word does, unless it is the value of the option before it."""
    return bool(word) and not (before.startswith("-") and "=" not in before and before not in ("--", "-v", "-q"))
