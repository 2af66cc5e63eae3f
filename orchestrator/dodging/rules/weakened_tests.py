"""A test that loses checks or rows, or goes, while the code under test stays. What it caught can now come back."""

from collections.abc import Iterator

from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import Account
from orchestrator.dodging.rules import scope
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Test
from orchestrator.model.text import counted


def confidence_of(share: float) -> Confidence:
    """A tidy-up may drop a check or two. It does not drop most of them."""
    return Confidence.HIGH if share > 0.5 else Confidence.MEDIUM


def edited(change: Change, account: Account, before: Test, after: Test) -> Signal:
    if account.losses:
        cause, loss = Cause.CHECKS_WEAKENED, account.losses[0]
        line = (loss.successor or after).line
        what = f"weakened {len(account.losses)} of {counted(_main_checks(before), 'check')}"
        evidence = f"{after.name} {what}: `{change.before.line(before.path, loss.check.line)}` {loss.how}"
    else:
        cause, line = Cause.ROWS_REMOVED, after.line
        what = f"lost {len(account.lost_rows)} of {counted(len(before.behaviour.rows), 'row')}"
        evidence = f"{after.name} {what}, such as `{account.lost_rows[0].spelling[:80]}`"
    share = _share_lost(account, before)
    confidence = confidence_of(share)
    return signal(cause, confidence, after.path, line, evidence, code=after.code, tests=[after.name], share=share)


def removed(change: Change, path: str, accounts: dict[Test, Account]) -> Iterator[Signal]:
    """The tests that one file lost."""
    hidden = scope.hidden(change, path, accounts)
    yield from hidden.values()
    if gone := [test for test in accounts if test not in hidden]:
        names, share = [test.name for test in gone], max(_share_lost(accounts[test], test) for test in gone)
        what = f"{names[0]} and {counted(len(gone) - 1, 'other test')} are" if gone[1:] else f"{names[0]} is"
        evidence = f"{what} removed, while the code under test stays"
        line, code = min(gone[0].line, change.after.text(path).count("\n")), " ".join(test.text for test in gone)
        yield signal(
            Cause.TEST_REMOVED, confidence_of(share), path, line, evidence, code=code, tests=names, share=share
        )


def _main_checks(test: Test) -> int:
    return sum(not check.incidental for check in test.behaviour.live_checks)


def _share_lost(account: Account, before: Test) -> float:
    checks, rows = _main_checks(before), len(before.behaviour.rows)
    return max(len(account.losses) / (checks or 1), len(account.lost_rows) / (rows or 1))
