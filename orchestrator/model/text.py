"""Wording helpers, and making users' text safe to show."""

import re
from collections.abc import Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[@-Z\\-_])")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# GitHub Actions obeys `::command` at the start of a line; it, Azure and TeamCity obey `##...[` anywhere.
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso|teamcity)?\[)", re.MULTILINE)


def printable(text: str) -> str:
    """The text without colours or control characters."""
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def inert(text: str) -> str:
    """The text, unable to command a terminal or a CI runner."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", printable(text))


def repair_encoding(text: str) -> str:
    """Undo the reading of UTF-8 as Latin-1, which Bazel does in some outputs and not in others."""
    try:
        return text if text.isascii() else text.encode("latin-1").decode()
    except UnicodeError:
        return text


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 4 more`."""
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return f"{', '.join(first)} and {last}" if first else last


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
