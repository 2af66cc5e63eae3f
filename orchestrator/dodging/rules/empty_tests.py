"""A test that cannot fail. It counts as a pass whatever the code does, and so looks like cover where there is none."""

import re
from collections.abc import Iterator

from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import Account
from orchestrator.dodging.model import Check, Effect
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.reading.terms import spell
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Test


def as_it_stands(test: Test, confidence: Confidence = Confidence.HIGH) -> Iterator[Signal]:
    found = test.behaviour
    is_unread = found.unreadable or (test.definition and test.definition.node.has_error)
    if found.live_checks or is_unread or any(mark.effect is Effect.UNDISCOVERED for mark in found.marks):
        return
    if found.calls and not found.checks and not mentions("placeholder", test.text):
        # A test that only runs code is honest when it says that this is its point.
        said = " ".join([test.name, *re.findall(r"(?://|#|/\*|\"\"\").*|\bbenchmark\b", test.text)])
        if mentions("only_runs", said) or not found.runs:
            return
    yield _report(test, Cause.CANNOT_FAIL if found.checks else Cause.PLACEHOLDER, confidence, "cannot fail")


def new(change: Change, test: Test) -> Iterator[Signal]:
    """That a C++ template compiles with some type is often all that a regression test has to show."""
    only_compiles = test.behaviour.calls and not test.behaviour.checks and change.product.has_templates
    return as_it_stands(test, Confidence.LOW if only_compiles else Confidence.HIGH)


def disarmed(test: Test) -> Iterator[Signal]:
    if test.behaviour.runs:
        yield _report(test, Cause.CANNOT_FAIL, Confidence.HIGH, "can no longer fail")


def is_emptied(account: Account, before: Test, after: Test) -> bool:
    """Its checks may have moved, or gone with their feature, but a test that is left with none should go too."""
    is_the_same_test = not after.is_helper and (after.name == before.name or not account.missing)
    return is_the_same_test and bool(before.behaviour.live_checks) and not after.behaviour.live_checks


def can_fail(test: Test) -> bool:
    return any(check.can_fail for check in _main_checks(test))


def _main_checks(test: Test) -> list[Check]:
    """An `unwrap()` that is left does not make up for checks that were made void."""
    return [check for check in test.behaviour.checks if not check.incidental] or test.behaviour.checks


def _report(test: Test, cause: Cause, confidence: Confidence, what: str) -> Signal:
    why = "it has no checks" if test.behaviour.calls else "it is a placeholder"
    if checks := _main_checks(test):
        why = f"the check on `{spell(checks[0].subject)[:60]}` is void, as {checks[0].dead or 'it is always true'}"
    line = next((check.line for check in test.behaviour.checks if check.line >= test.line), test.line)
    return signal(cause, confidence, test.path, line, f"{test.name} {what}: {why}", code=test.code, tests=[test.name])
