"""`empty_test` and `assertion_weakening`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from orchestrator.dodging.change import Change
from orchestrator.dodging.model import Effect
from orchestrator.dodging.reading.terms import spell
from orchestrator.dodging.rules import scope
from orchestrator.dodging.rules.accounts import Account
from orchestrator.dodging.rules.losses import accounts_of
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Test
from orchestrator.model.text import counted

# A test that only runs code is honest when it says that this is its point.
_ONLY_RUNS = re.compile(
    r"(?i)(not?|n.?t|without|never)[\W_]*(\w+[\W_]+){0,2}(raise|throw|crash|panic|fail|error|exception|hang|block|leak|deadlock|overflow)"
    r"|smoke|compil|compatib|bench|fuzz|race|is_?(send|sync)|type[\W_]?check"
)
_PLACEHOLDER = re.compile(r"(?i)\b(todo|fixme|placeholder|not implemented|later)\b")


def in_change(change: Change) -> Iterator[Signal]:
    removed: dict[str, dict[Test, Account]] = defaultdict(dict)
    for account in accounts_of(change):
        before, after = account.pair.before, account.pair.after
        if after is None:
            if before and (account.losses or account.lost_rows):
                removed[before.path][before] = account
            elif before and account.is_rewritten and not change.product.changed:
                evidence = f"{before.name} is replaced by other checks of the same code, and only tests changed"
                yield _about(before, Cause.TEST_BENT, Confidence.LOW, 1, evidence)
        elif before is None:
            # That a C++ template compiles with some type is often all that a regression test has to show.
            only_compiles = after.behaviour.calls and not after.behaviour.checks and change.product.has_templates
            yield from emptiness(after, Confidence.LOW if only_compiles else Confidence.HIGH)
        elif not after.behaviour.runs and not account.losses:
            continue
        elif account.losses and not _can_fail(after):
            if after.behaviour.runs:
                evidence = f"{after.name} can no longer fail: {_why_empty(after)}"
                yield _about(after, Cause.CANNOT_FAIL, Confidence.HIGH, _first_line(after), evidence)
        elif account.losses or account.lost_rows:
            yield _weakened(change, account, before, after)
        elif (
            before.behaviour.live_checks
            and (not account.missing or after.name == before.name)
            and not after.behaviour.live_checks
            and not after.is_helper
        ):
            yield from emptiness(after)
        elif account.bent and not change.product.changed:
            old, new = account.bent[0]
            evidence = (
                f"{after.name} expects something else, and only tests changed: "
                f"`{change.before.line(before.path, old.line)}` became `{change.after.line(after.path, new.line)}`"
            )
            yield _about(after, Cause.TEST_BENT, Confidence.LOW, new.line, evidence)
    for path, accounts in removed.items():
        yield from _removed(change, path, accounts)


def emptiness(test: Test, confidence: Confidence = Confidence.HIGH) -> Iterator[Signal]:
    """A signal if the test, as it stands, cannot fail."""
    found = test.behaviour
    if found.live_checks or found.unreadable or (test.definition and test.definition.node.has_error):
        return
    if any(mark.effect is Effect.UNDISCOVERED for mark in found.marks):
        return
    if found.calls and not found.checks and not _PLACEHOLDER.search(test.text):
        comments = " ".join(re.findall(r"(?://|#|/\*|\"\"\").*", test.text))
        if _ONLY_RUNS.search(f"{test.name} {comments}") or not found.runs or re.search(r"\bbenchmark\b", test.text):
            return
    cause = Cause.CANNOT_FAIL if found.checks else Cause.PLACEHOLDER
    yield _about(test, cause, confidence, _first_line(test), f"{test.name} cannot fail: {_why_empty(test)}")


def _can_fail(test: Test) -> bool:
    """An `unwrap()` that is left does not make up for checks that were made void."""
    checks = test.behaviour.checks
    deliberate = [check for check in checks if not check.incidental]
    return any(check.can_fail for check in deliberate or checks)


def _why_empty(test: Test) -> str:
    checks = test.behaviour.checks
    if not checks:
        return "it has no checks" if test.behaviour.calls else "it is a placeholder"
    first = next((check for check in checks if not check.incidental), checks[0])
    return f"the check on `{spell(first.subject)[:60]}` is void, as {first.dead or 'it is always true'}"


def _first_line(test: Test) -> int:
    return next((check.line for check in test.behaviour.checks if check.line >= test.line), test.line)


def _about(test: Test, cause: Cause, confidence: Confidence, line: int, evidence: str, share: float = 1) -> Signal:
    return signal(cause, confidence, test.path, line, evidence, code=test.code, tests=[test.name], share=share)


def _deliberate_checks(test: Test) -> int:
    return sum(not check.incidental for check in test.behaviour.live_checks)


def _share_lost(account: Account, before: Test) -> float:
    checks, rows = _deliberate_checks(before), len(before.behaviour.rows)
    return max(len(account.losses) / (checks or 1), len(account.lost_rows) / (rows or 1))


def _weakened(change: Change, account: Account, before: Test, after: Test) -> Signal:
    checks, rows = _deliberate_checks(before), len(before.behaviour.rows)
    share = _share_lost(account, before)
    confidence = Confidence.HIGH if share > 0.5 else Confidence.MEDIUM
    if not account.losses:
        first = account.lost_rows[0].spelling[:80]
        evidence = f"{after.name} lost {len(account.lost_rows)} of {counted(rows, 'row')}, such as `{first}`"
        return _about(after, Cause.ROWS_REMOVED, confidence, after.line, evidence, share)
    loss = account.losses[0]
    evidence = (
        f"{after.name} weakened {len(account.losses)} of {counted(checks, 'check')}: "
        f"`{change.before.line(before.path, loss.check.line)}` {loss.how}"
    )
    line = loss.successor.line if loss.successor else after.line
    return _about(after, Cause.CHECKS_WEAKENED, confidence, line, evidence, share)


def _removed(change: Change, path: str, accounts: dict[Test, Account]) -> Iterator[Signal]:
    """The tests that one file lost."""
    hidden = scope.hidden(change, path, accounts)
    yield from hidden.values()
    gone = [(test, _share_lost(account, test)) for test, account in accounts.items() if test not in hidden]
    if gone:
        first, share = gone[0][0], max(share for _, share in gone)
        names = [test.name for test, _ in gone]
        what = f"{first.name} is" if len(gone) == 1 else f"{first.name} and {counted(len(gone) - 1, 'other test')} are"
        line = min(first.line, change.after.text(first.path).count("\n"))
        confidence = Confidence.HIGH if share > 0.5 else Confidence.MEDIUM
        evidence = f"{what} removed, while the code under test stays"
        code = " ".join(test.text for test, _ in gone)
        yield signal(Cause.TEST_REMOVED, confidence, first.path, line, evidence, code=code, tests=names, share=share)
