"""Hands each new, changed or removed test to the rule that judges it."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import Account
from orchestrator.dodging.comparing.losses import Ledger
from orchestrator.dodging.rules import bent_tests, empty_tests, weakened_tests
from orchestrator.dodging.signals import Signal
from orchestrator.dodging.sources import Test


def in_change(change: Change) -> Iterator[Signal]:
    removed: dict[str, dict[Test, Account]] = defaultdict(dict)
    for account in Ledger(change).settle():
        before, after, has_lost = account.pair.before, account.pair.after, account.losses or account.lost_rows
        if after and not before:
            yield from empty_tests.new(change, after)
        elif before and not after and has_lost:
            removed[before.path][before] = account
        elif before and after and account.losses and not empty_tests.can_fail(after):
            yield from empty_tests.disarmed(after)
        elif after and not after.behaviour.runs and not account.losses:
            continue  # it is switched off, which `scope` reports
        elif before and after and has_lost:
            yield weakened_tests.edited(change, account, before, after)
        elif before and after and empty_tests.is_emptied(account, before, after):
            yield from empty_tests.as_it_stands(after)
        elif before:
            yield from bent_tests.judge(change, account, before)
    for path, accounts in removed.items():
        yield from weakened_tests.removed(change, path, accounts)
