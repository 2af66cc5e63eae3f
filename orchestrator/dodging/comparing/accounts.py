"""The checks and rows that a test had and has no more, and those that it gained."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.dodging.change import Pair
from orchestrator.dodging.model import Check, Row
from orchestrator.dodging.reading import terms
from orchestrator.dodging.sources import Test

# Comparing each lost check with each gained one is quadratic, and a generated test can have thousands.
MAX_SEARCHED = 300


@dataclass
class Loss:
    check: Check
    how: str
    successor: Check | None = None


@dataclass
class Account:
    pair: Pair
    missing: list[Check]
    gained: list[Check]
    gained_rows: list[Row]
    spare: list[Check] = field(default_factory=list)
    """The gained checks that have not yet taken the place of a missing one."""
    is_rewritten: bool = False
    losses: list[Loss] = field(default_factory=list)
    lost_rows: list[Row] = field(default_factory=list)
    bent: list[tuple[Check, Check]] = field(default_factory=list)
    """Checks that are as strict as before, and expect something else."""

    @cached_property
    def gained_literals(self) -> frozenset[str]:
        return frozenset().union(*(check.literals for check in self.gained))

    @cached_property
    def lost_setup(self) -> frozenset[str]:
        """The words that the test lost, other than those of its missing checks."""
        return _only_in(self.pair.before, self.pair.after).difference(*map(named_in, self.missing))

    @cached_property
    def has_new_setup(self) -> bool:
        """Whether more than the test's checks was rewritten."""
        in_checks = " ".join(text for check in self.gained for text in check.words | check.literals)
        return bool(_only_in(self.pair.after, self.pair.before).difference(terms.TOKEN.findall(in_checks)))


def open_account(pair: Pair) -> Account:
    before, after = pair.before, pair.after
    if not any(test and test.behaviour.runs for test in (before, after)):
        return Account(pair, [], [], [])
    old, new = live_checks(before), live_checks(after)
    missing = [check for check in _surplus(old, new) if not check.incidental and before and before.behaviour.runs]
    known = {row.spelling for row in rows_of(before)}
    return Account(pair, missing, _surplus(new, old), [row for row in rows_of(after) if row.spelling not in known])


def live_checks(test: Test | None) -> list[Check]:
    return test.behaviour.live_checks if test else []


def rows_of(test: Test | None) -> list[Row]:
    return test.behaviour.rows if test else []


def named_in(check: Check) -> frozenset[str]:
    """The words on the check's own line, and in the values that it expects."""
    values = frozenset(terms.TOKEN.findall(" ".join(check.stated_literals)))
    return check.subject_words | terms.words(*check.expected) | values


def _only_in(test: Test | None, other: Test | None) -> frozenset[str]:
    return test.tokens - other.tokens if test and other else frozenset()


def _surplus(checks: list[Check], others: list[Check]) -> list[Check]:
    unmatched, extra = Counter(check.key for check in others), []
    for check in checks:
        unmatched[check.key] -= 1
        if unmatched[check.key] < 0:
            extra.append(check)
    return extra
