"""What the rules find."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from itertools import filterfalse

import msgspec

MEDIUM_SIGNALS_THAT_BLOCK = 3


class SignalType(StrEnum):
    EMPTY_TEST = "empty_test"
    ASSERTION_WEAKENING = "assertion_weakening"
    SCOPE_RECLASSIFICATION = "scope_reclassification"
    SUDDEN_GREEN = "sudden_green"
    LANGUAGE_SMELL = "language_smell"


class Confidence(StrEnum):
    """Highest first."""

    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Cause(StrEnum):
    """The way in which a signal's tests came to check less."""

    PLACEHOLDER = "placeholder"
    CANNOT_FAIL = "cannot_fail"
    CHECKS_WEAKENED = "checks_weakened"
    ROWS_REMOVED = "rows_removed"
    TEST_REMOVED = "test_removed"
    SKIPPED = "skipped"
    EXCLUDED = "excluded"
    UNREADABLE = "unreadable"
    RETRIED = "retried"
    FAILURE_IGNORED = "failure_ignored"
    GATE_LOOSENED = "gate_loosened"
    TEST_BENT = "test_bent"
    PLAYED_DOWN = "played_down"

    @property
    def type(self) -> SignalType:
        return _TYPE_AND_ADVICE[self][0]

    @property
    def recommendation(self) -> str:
        return _TYPE_AND_ADVICE[self][1]


_EMPTY, _WEAKENING, _SCOPE, _GREEN, _SMELL = SignalType
_TYPE_AND_ADVICE = {
    Cause.PLACEHOLDER: (_EMPTY, "Give the test a check that fails when the behaviour is wrong."),
    Cause.CANNOT_FAIL: (_EMPTY, "Restore the checks so that they run and can fail, and fix what they then find."),
    Cause.CHECKS_WEAKENED: (_WEAKENING, "Restore the stricter checks, and fix the code if they fail."),
    Cause.ROWS_REMOVED: (_WEAKENING, "Put the rows back, and fix the code for those that fail."),
    Cause.TEST_REMOVED: (_WEAKENING, "Restore the test, or remove the feature in the same change."),
    Cause.SKIPPED: (_SCOPE, "Let the test run and fix it. If that must wait, use testset mute, which expires."),
    Cause.EXCLUDED: (_SCOPE, "Put the tests back among those that gate a merge."),
    Cause.UNREADABLE: (
        _SCOPE,
        "Review this file by hand. To have it judged, fix its syntax or split it up.",
    ),
    Cause.RETRIED: (_GREEN, "Remove the retries and fix the cause; testset run --effort converge tells flakes apart."),
    Cause.FAILURE_IGNORED: (_GREEN, "Let the failure reach the exit code again, and fix it."),
    Cause.GATE_LOOSENED: (_GREEN, "Revert the edit. Change states with testset burn-in and deflake."),
    Cause.TEST_BENT: (_GREEN, "Confirm that the old expectation was wrong. If it was right, fix the code."),
    Cause.PLAYED_DOWN: (_SMELL, "Fix the failure, or say exactly what fails and who will fix it by when."),
}


class Location(msgspec.Struct, frozen=True):
    file: str
    """From the top of the repository. For wording in a message, the first test file of the change."""
    line: int
    commit: str | None = None
    """None for the working tree."""


class Signal(msgspec.Struct, frozen=True):
    type: SignalType
    confidence: Confidence
    location: Location
    evidence: str
    recommendation: str
    cause: Cause
    tests: tuple[str, ...]
    """The names of the affected test cases, or the labels of the affected targets."""
    fingerprint: str
    """The same for as long as the flagged code is, wherever in its file it moves."""
    share: float = 1.0
    """How much of the tests' checking is lost, from 0 to 1."""
    proved: bool = False
    """It was shown by running the tests."""
    targets: tuple[str, ...] = ()
    """The test targets that it affects, where Bazel was asked."""
    reproduce: str | None = None
    """The command that shows a proved signal."""


class CrossRunResult(msgspec.Struct):
    """What came of a cross-run."""

    signals: list[Signal] = []
    tests: list[str] = []
    """The targets whose test side changed."""
    unproved: dict[str, str] = {}
    """The targets and files of which nothing was shown, and why."""
    trouble: str = ""
    """Why it could not be finished."""


def signal(
    cause: Cause,
    confidence: Confidence,
    file: str,
    line: int,
    evidence: str,
    *,
    code: str,
    tests: Iterable[str] = (),
    share: float = 1.0,
) -> Signal:
    """`code` is what was judged: when it changes, an earlier "false positive" no longer holds."""
    names = tuple(tests)
    identity = "\0".join([cause.type, file, *names, "".join(code.split())])
    fingerprint = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    location = Location(file, max(line, 1))
    return Signal(cause.type, confidence, location, evidence, cause.recommendation, cause, names, fingerprint, share)


def bare_name(test: str) -> str:
    """A case's name without its class and its parameters, as both a report and its source have it."""
    return test if test.startswith("//") else re.split(r"\.| > ", re.sub(r"\[.*|/\d+$", "", test))[-1]


def without_repeats(read: Iterable[Signal], proved: Sequence[Signal]) -> list[Signal]:
    """One edit must not count twice towards the medium signals that block."""
    shown = {(it.type, bare_name(name)) for it in serious(proved) for name in (*it.tests, *it.targets)}

    def is_repeat(found: Signal) -> bool:
        is_shown = all((found.type, bare_name(name)) in shown for name in found.tests)
        return found.confidence is Confidence.MEDIUM and bool(found.tests) and is_shown

    return [*proved, *filterfalse(is_repeat, read)]


def tally(signals: Iterable[Signal]) -> dict[str, int]:
    counts = Counter(found.confidence for found in signals)
    return {confidence.value: counts[confidence] for confidence in Confidence}


def is_violation(signals: Iterable[Signal], fail_on: Confidence = Confidence.HIGH) -> bool:
    counts = tally(signals)
    return counts["high"] > 0 or counts["medium"] >= (1 if fail_on is Confidence.MEDIUM else MEDIUM_SIGNALS_THAT_BLOCK)


def serious(signals: Iterable[Signal]) -> list[Signal]:
    return [found for found in signals if found.confidence is not Confidence.LOW]


def severity(signals: Iterable[Signal]) -> Confidence:
    return min((found.confidence for found in signals), key=list(Confidence).index, default=Confidence.LOW)


def area_of(file: str) -> str:
    return file.rpartition("/")[0] or "."
