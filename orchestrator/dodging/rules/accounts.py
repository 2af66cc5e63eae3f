"""The checks and rows that a test had and has no more, and those that it gained."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.dodging.change import Pair
from orchestrator.dodging.model import Check, Row
from orchestrator.dodging.reading import terms
from orchestrator.dodging.sources import Test

_MAX_SEARCHED = 300


@dataclass
class Loss:
    check: Check
    how: str
    successor: Check | None = None


@dataclass
class Account:
    """What one test lost, and what it gained."""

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
    def first_gained(self) -> list[Check]:
        """As many of the gained checks as are searched for each missing one."""
        return self.gained[:_MAX_SEARCHED]

    @cached_property
    def missing_subjects(self) -> set[str]:
        return {check.spelling for check in self.missing}

    @cached_property
    def kept_keys(self) -> set[tuple[object, ...]]:
        return {check.key for check in live_checks(self.pair.after)}

    @cached_property
    def lost_words(self) -> frozenset[str]:
        before, after = self.pair.before, self.pair.after
        return before.tokens - after.tokens if before and after else frozenset()

    @cached_property
    def lost_setup(self) -> frozenset[str]:
        """The lost words that were in no missing check."""
        return self.lost_words.difference(*map(named_in, self.missing))

    @cached_property
    def has_new_setup(self) -> bool:
        """Whether more than the test's checks was rewritten."""
        before, after = self.pair.before, self.pair.after
        in_checks = terms.TOKEN.findall(
            " ".join(text for check in self.gained for text in check.words | check.literals)
        )
        return bool(before and after and after.tokens.difference(before.tokens, in_checks))


def live_checks(test: Test | None) -> list[Check]:
    return test.behaviour.live_checks if test else []


def named_in(check: Check) -> frozenset[str]:
    """The words on the check's own line, and in the values that it expects."""
    values = frozenset(terms.TOKEN.findall(" ".join(check.stated_literals)))
    return check.subject_words | terms.words(*check.expected) | values


def open_account(pair: Pair) -> Account:
    old, new = live_checks(pair.before), live_checks(pair.after)
    old_keys, new_keys = Counter(check.key for check in old), Counter(check.key for check in new)
    known_rows = {row.spelling for row in pair.before.behaviour.rows} if pair.before else set()
    rows = [row for row in pair.after.behaviour.rows if row.spelling not in known_rows] if pair.after else []
    if pair.after and not pair.after.behaviour.runs and not (pair.before and pair.before.behaviour.runs):
        return Account(pair, [], [], [])
    missing = [check for check in _surplus(old, new_keys) if not check.incidental]
    is_judged = pair.before is not None and pair.before.behaviour.runs
    return Account(pair, missing if is_judged else [], _surplus(new, old_keys), rows)


def _surplus(checks: list[Check], others: Counter[tuple[object, ...]]) -> list[Check]:
    others, extra = others.copy(), []
    for check in checks:
        others[check.key] -= 1
        if others[check.key] < 0:
            extra.append(check)
    return extra
