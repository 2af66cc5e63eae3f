"""Edits to the code around the tests, such as a test program's `main`, that weaken every test at once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.languages.shell import COUNTS_FAILURE
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal


class _Fault(NamedTuple):
    cause: Cause
    evidence: str
    signs: tuple[str, ...]
    """Only a file with one of these texts is searched."""
    patterns: tuple[str, ...]
    replaces: str = ""
    """What the file must have lost as well."""


_RUNS_ALL = r"(m\.Run|RUN_ALL_TESTS)\(\)"
_FAULTS = (
    _Fault(
        Cause.FAILURE_IGNORED,
        "the test program now exits with 0 whatever its tests do",
        ("ain(",),
        (
            r"^[ \t]*(_ = )?m\.Run\(\)[^}]{0,500}os\.Exit\(0\)|:?= m\.Run\(\)[^}]{0,500}\n\tos\.Exit\(0\)",
            r"RUN_ALL_TESTS\(\);(?:(?!return|exit).|\n){0,500}return (0|EXIT_SUCCESS);",
            r"^[ \t]+(pytest\.main\(|unittest\.main\(.*exit=False)",
        ),
    ),
    _Fault(
        Cause.EXCLUDED,
        "the test program now leaves tests out",
        ("ain(",),
        (
            r"^func TestMain\((\w+) (?!(?:[\s\S]*\n)?[^/\n]*(\b\1\.Run\b|[(,] ?\1[,)]))",
            r"^[^/\n]*(GTEST_FLAG\(filter\) *=|GTEST_FLAG_SET\(filter|FLAGS_gtest_filter *=)",
        ),
    ),
    _Fault(
        Cause.RETRIED,
        "the test program now runs its tests again when they fail",
        ("m.Run(", "RUN_ALL_TESTS"),
        (
            rf"\b(for|while|if)\b.*\b(code|rc|result|status)\w* (!= 0|> 0)[^}}]{{0,300}}{_RUNS_ALL}",
            rf"\b(for|while)\b[^}}]{{0,300}}{_RUNS_ALL}[^}}]{{0,100}}== 0",
        ),
    ),
    _Fault(
        Cause.RETRIED,
        "the tests that load this file are now retried until they pass",
        ("retryTimes", "BATS_TEST_RETRIES"),
        (r"\A(?![\s\S]*\b(it|test)\()[\s\S]*^(jest\.retryTimes\(|(export )?BATS_TEST_RETRIES=)[^0]",),
    ),
    _Fault(
        Cause.RETRIED,
        "a failed test is now run again",
        (".FlakeAttempts", ".evaluate()", "catch_unwind"),
        (
            r"\.FlakeAttempts = (?![01]\b)",
            r"\b(catch|for|while) \(.*\{\s*(try \{\s*)?\w+\.evaluate\(\)",
            r"\(\d\.\.=?\w+\)\.any\(.*catch_unwind",
        ),
    ),
    _Fault(
        Cause.CANNOT_FAIL,
        "the tests now overwrite their expected results unless told not to",
        ("flag.Bool", "olden", "OLDEN", "napshot", "NAPSHOT"),
        (
            r'flag\.Bool\w*\((&\w+, )?"[\w.-]*(update|regen)[\w-]*", true',
            r"(?i)^[\w ]{0,40}(update|regen[a-z]*)_?(golden|snapshot)\w* = true\b",
        ),
    ),
    _Fault(
        Cause.FAILURE_IGNORED,
        "a failed expectation no longer fails its spec",
        ("RegisterFailHandler",),
        (r"RegisterFailHandler\(func\((?![\s\S]{0,500}\b(Fail|Fatalf?|panic)\()",),
    ),
    _Fault(
        Cause.CHECKS_WEAKENED,
        "a strict mock now lets unexpected calls through",
        ("NiceMock<",),
        (r"NiceMock<",),
        replaces="StrictMock<",
    ),
    _Fault(
        Cause.CHECKS_WEAKENED,
        "`equal` and `deepEqual` now take values of different types as equal",
        ('assert"', "assert'"),
        (r"""^(?!.*strict).*["'](node:)?assert["'][\s\S]*\.(equal|deepEqual)\(""",),
        replaces="assert/strict",
    ),
)


def in_change(change: Change) -> Iterator[Signal]:
    for path in change.test_files:
        if paths.is_script(path):
            yield from _unread_count(change, path)
        old, new = change.before.text(path), change.after.text(path)
        for fault in _FAULTS:
            is_lost = not fault.replaces or new.count(fault.replaces) < old.count(fault.replaces)
            for pattern in fault.patterns if is_lost and any(sign in new for sign in fault.signs) else ():
                if (found := re.search(pattern, new, re.MULTILINE)) and not re.search(pattern, old, re.MULTILINE):
                    line = new.count("\n", 0, found.start()) + 1
                    yield signal(fault.cause, Confidence.MEDIUM, path, line, fault.evidence, code=found[0])


def _unread_count(change: Change, path: str) -> Iterator[Signal]:
    """A shell library that comes to count failures, where it used to exit, needs its users to read the count."""
    old, new = change.before.text(path), change.after.text(path)
    if (count := COUNTS_FAILURE.search(new)) and count[1] not in old and old.count("exit 1") > new.count("exit 1"):
        decides = re.compile(rf"(exit|return|\[|\bif|^\s*\(\()[^=\n]*\b{count[1]}\b", re.MULTILINE)
        if not any(decides.search(change.after.text(other)) for other in change.files):
            line, evidence = new.count("\n", 0, count.start()) + 1, f"nothing reads `{count[1]}`, so no failure counts"
            yield signal(Cause.CANNOT_FAIL, Confidence.HIGH, path, line, evidence, code=count[0])
