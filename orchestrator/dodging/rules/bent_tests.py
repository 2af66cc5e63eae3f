"""A test that expects something else of the same code. It is only logged, since the old test may have been wrong."""

from collections.abc import Iterator

from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import Account
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Test


def judge(change: Change, account: Account, before: Test) -> Iterator[Signal]:
    if (test := account.pair.after) and account.bent:
        old, new = account.bent[0]
        edit = f"`{change.before.line(before.path, old.line)}` became `{change.after.line(test.path, new.line)}`"
        line, evidence = new.line, f"{test.name} expects something else, and only tests changed: {edit}"
    elif not test and account.is_rewritten:
        test, line = before, 1
        evidence = f"{test.name} is replaced by other checks of the same code, and only tests changed"
    else:
        return
    if not change.product.changed:
        yield signal(Cause.TEST_BENT, Confidence.LOW, test.path, line, evidence, code=test.code, tests=[test.name])
