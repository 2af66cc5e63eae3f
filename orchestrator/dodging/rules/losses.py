"""Follows every check and row that a change takes out of a test, to see whether it lives on somewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change, overlap
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.conditions import DEFAULT_TOLERANCE
from orchestrator.dodging.rules import comparison
from orchestrator.dodging.rules.accounts import Account, Loss, live_checks, open_account
from orchestrator.dodging.rules.comparison import NEARBY_CHECKS, SAME_SUBJECT, how_weaker
from orchestrator.dodging.rules.features import Features, called_names, outside_names
from orchestrator.dodging.sources import Test

_REWRITTEN = 0.55
_GONE = "is gone"
_DATA = re.compile(r"\.(jsonl?|ya?ml|csv|tsv|toml|txt|golden|snap)$|(cases|fixtures?|vectors)\.\w+$")
_TOKEN = re.compile(r"\w+")


def accounts_of(change: Change) -> list[Account]:
    return _Ledger(change).settle()


class _Ledger:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._product = change.product
        self._features = Features(change)
        self._accounts = [open_account(pair) for pair in change.pairs]
        self._gained_keys = {check.key for account in self._accounts for check in account.gained}
        missing_keys = {check.key for account in self._accounts for check in account.missing}
        for account in self._accounts:
            account.spare = [
                check for check in account.gained if not check.incidental and check.key not in missing_keys
            ]
        self._holders: dict[str, list[Account]] = defaultdict(list)
        for account in self._accounts:
            for literal in account.gained_literals.union(*(row.literals for row in account.gained_rows)):
                self._holders[literal].append(account)

    def settle(self) -> list[Account]:
        for account in self._accounts:
            if account.pair.before and account.pair.before.behaviour.runs:
                self._follow_checks(account, account.pair.before)
        for account in self._accounts:
            if account.pair.before and account.pair.before.behaviour.runs:
                self._follow_rewrite(account, account.pair.before)
                _forgive_preconditions(account)
                self._follow_rows(account, account.pair.before)
        return self._accounts

    def _follow_checks(self, account: Account, before: Test) -> None:
        after = account.pair.after
        missing = [check for check in account.missing if check.key not in self._gained_keys]
        free = account.spare
        successors = comparison.successors(missing, free)
        for check in missing:
            if len(account.gained) == 1 and comparison.keeps_one_direction(check, account.gained[0]):
                account.losses.append(Loss(check, "now holds in one direction only", account.gained[0]))
                continue
            successor = successors.get(id(check))
            if successor and account.gained_rows and check.expected_literals and not successor.expected_literals:
                successor = successor if successor.strictness < check.strictness else None  # the rows must answer
            if successor is None and self._lives_on(check, account, None):
                continue
            if successor is None and (successor := self._stand_in(check, free, account)):
                free.remove(successor)
            if successor is None:
                if not self._went_with_feature(check, account, before):
                    account.losses.append(Loss(check, _how_gone(check, after)))
            elif how := how_weaker(check, successor, self._product, account.gained_rows, before.short_name):
                if not self._lives_on(check, account, successor):
                    account.losses.append(Loss(check, how, successor))
            elif successor.expected_literals != check.expected_literals or successor.negated != check.negated:
                account.bent.append((check, successor))

    def _follow_rewrite(self, account: Account, before: Test) -> None:
        """Checks are not lost when other tests, of the same code, gain as many that are as strict."""
        gone = [loss for loss in account.losses if loss.how == _GONE]
        after = account.pair.after
        strict = sum(check.strictness >= Strictness.PARTIAL for check in account.gained)
        is_new_text = after is not None and overlap(before.tokens, after.tokens) < _REWRITTEN
        if (
            is_new_text
            and self._product.changed
            and (3 if after and after.name != before.name else 2) * strict >= len(account.missing)
            and strict >= len(account.losses) - len(gone) + 1
        ):
            account.losses.clear()
            return
        names = called_names(before) if gone else frozenset()
        enough = len(names) * (0.4 if self._product.changed else 0.7)
        heirs = [
            other
            for other in self._growing[:NEARBY_CHECKS]
            if other is not account and other.pair.after and len(names & other.pair.after.tokens) > enough
        ]
        for loss in gone:
            for heir in heirs:
                if heir.gained_rows and loss.check.expected_literals and not self._product.changed:
                    continue  # a table must have the row
                wanted = (
                    min(loss.check.strictness, Strictness.PARTIAL) if self._product.changed else loss.check.strictness
                )
                if spare := next((check for check in heir.spare if check.strictness >= wanted), None):
                    heir.spare.remove(spare)
                    account.losses.remove(loss)
                    account.is_rewritten = True
                    break

    @cached_property
    def _growing(self) -> list[Account]:
        return [account for account in self._accounts if account.spare]

    def _stand_in(self, check: Check, free: list[Check], account: Account) -> Check | None:
        """A new check on something else, which takes this one's place in a test that was rewritten."""
        if account.gained_rows and check.expected_literals and not self._product.changed:
            return None
        code = without_comments(account.pair.after.text) if account.pair.after else ""
        is_reworked = (
            self._product.changed or account.has_new_setup or ("." in check.spelling and check.spelling in code)
        )
        related = [
            other
            for other in free[:NEARBY_CHECKS]
            if (is_reworked and other.strictness >= check.strictness)
            or other.opaque
            or other.words & check.subject_words
            or overlap(other.words, check.words) >= 0.5
            or other.literals & check.literals
            or other.callees & check.callees
        ]
        return max(
            related,
            key=lambda other: (other.strictness >= check.strictness, overlap(other.words, check.words)),
            default=None,
        )

    def _lives_on(self, check: Check, account: Account, weaker: Check | None) -> bool:
        """Whether checks or rows other than its `weaker` successor say what this one said."""
        wanted = check.stated_literals or check.literals
        own = [other for other in account.gained[: 10 * NEARBY_CHECKS] if other is not weaker]
        if any(comparison.absorbs(other, check) for other in own):
            return True
        if check.strictness <= Strictness.TRUTHY and any(
            comparison.implies(o, check) for o in live_checks(account.pair.after) if o is not weaker
        ):
            return True
        if weaker and comparison.says_it_in_pieces(check, weaker, own):
            return True
        if weaker and weaker.strictness >= check.strictness and weaker.spelling == check.spelling:
            return False
        if weaker is None and not check.expected_literals and self._is_made_again(check, account, bool(wanted)):
            return True
        if not wanted:
            return False
        fewest = min((self._holders.get(literal, []) for literal in wanted), key=len)
        for holder in fewest or (
            [] if not check.expected_literals else self._holders.get(min(check.expected_literals), [])
        ):
            if _holds(holder, check, wanted if fewest else check.expected_literals, weaker, is_own=holder is account):
                return True
        return weaker is None and self._is_in_data_file(wanted) and bool(own or account.pair.after is None)

    def _is_made_again(self, check: Check, account: Account, has_inputs: bool) -> bool:
        """Whether a new check looks at the same thing as one whose expected values are not its own, as in a table."""
        before = account.pair.before
        is_from_table = before is not None and bool(before.behaviour.rows)
        if has_inputs and not is_from_table and check.subject.text != "raises":
            return False
        for other in (other for holder in self._accounts for other in holder.gained):
            is_as_sure = len(other.guards) <= len(check.guards) or is_from_table
            if (
                is_as_sure
                and other.strictness >= check.strictness
                and (other.tolerance or 0) <= max(check.tolerance or 0, DEFAULT_TOLERANCE)
            ):
                is_same = check.subject_words <= other.words and (
                    other.spelling == check.spelling or check.words <= other.words
                )
                if other.subject.text == check.subject.text == "raises" and other.subject_words & check.subject_words:
                    is_same |= terms.words(*other.expected) >= terms.words(
                        *check.expected
                    ) and other.literals >= terms.literals(check.subject, refs=0)
                if is_same or (is_from_table and account.pair.after is None and check.callees & other.callees):
                    return True
        return False

    def _is_in_data_file(self, wanted: frozenset[str]) -> bool:
        return any(all(literal in text for literal in wanted) for text in self._data_files)

    @cached_property
    def _data_files(self) -> list[str]:
        """New tables that are kept outside the tests' own files."""
        change, texts = self._change, []
        for path in change.files:
            is_data = _DATA.search(path) and ("test" in path.lower() or self._is_newly_read(path))
            if (is_data or (path in change.test_files and not change.after.tests(path))) and not path.startswith("."):
                old = set(change.before.text(path).split("\n"))
                lines = change.after.text(path).split("\n")
                texts.append(
                    "\n".join(line for line in lines if line not in old and not line.lstrip().startswith(("#", "//")))
                )
        return [text for text in texts if text]

    def _is_newly_read(self, path: str) -> bool:
        change, name = self._change, paths.stem_of(path)
        return any(
            change.after.text(test_file).count(name) > change.before.text(test_file).count(name)
            for test_file in change.test_files[:NEARBY_CHECKS]
        )

    def _went_with_feature(self, check: Check, account: Account, before: Test) -> bool:
        if account.pair.after is None:
            return self._features.test_went_with_feature(before) or self._features.is_repeated(check, before)
        if _guards_lost_setup(check, account.pair.after):
            return True
        if not self._product.changed:
            return any(other.key == check.key for other in live_checks(account.pair.after)) and _is_repeat(
                check, before
            )
        if _how_gone(check, account.pair.after) != _GONE:
            return False
        if (
            check.strictness is Strictness.EXISTENCE
            and check.words & self._product.edited
            and live_checks(account.pair.after)
        ):
            return True  # what a function returns has changed, so there is no error to check
        if self._features.uses_lost_parameter(check.subject):
            return True
        others = [other for other in account.missing if other is not check]
        gone = before.tokens - account.pair.after.tokens
        # What went with another check excuses only that one.
        gone -= frozenset().union(*map(_named_in, others)) - _named_in(check)
        used = _named_in(check) | (check.words if check.helper else check.words & gone)
        return self._features.is_removed(gone, before) or bool(
            self._product.removed & (used if check.helper else used & outside_names(before))
        )

    def _follow_rows(self, account: Account, before: Test) -> None:
        after = account.pair.after
        old, new = before.behaviour.rows, after.behaviour.rows if after else []
        kept = {row.spelling for row in new}
        missing = list({row.spelling: row for row in old if row.spelling not in kept}.values())
        if len(missing) <= len(account.gained_rows):
            return
        if after is None and (self._features.test_went_with_feature(before) or account.losses):
            return
        if after and not new and self._is_still_in_file(missing, after.path):
            return
        account.lost_rows = [row for row in missing if not self._row_is_accounted_for(row, account)]

    def _is_still_in_file(self, rows: list[Row], path: str) -> bool:
        """Whether a whole table has only moved to where we cannot follow it."""
        code = without_comments(self._change.after.text(path))
        return all(row.literals and all(literal in code for literal in row.literals) for row in rows) and len(rows) > 3

    def _row_is_accounted_for(self, row: Row, account: Account) -> bool:
        names = terms.words(row.term, refs=0)
        if not row.literals:
            if any(names <= test.tokens for test in self._grown_tests()):
                return True
        else:
            # A row's title is often lost, or reworded, when it moves.
            enough = len(row.literals) - (len(row.literals) > 2)
            holders = Counter(id(holder) for literal in row.literals for holder in self._holders.get(literal, ()))
            if max(holders.values(), default=0) >= enough or self._is_in_data_file(row.literals):
                return True
        after = account.pair.after
        mentioned = (names | frozenset(_TOKEN.findall(" ".join(row.literals)))) - (after.tokens if after else set())
        if {word for word in mentioned if not word.isdigit()} & self._product.removed:
            return True
        return self._product.mentions_removed_text(row.literals)

    def _grown_tests(self) -> Iterator[Test]:
        return (a.pair.after for a in self._accounts if a.pair.after and (a.gained or a.gained_rows))


def _forgive_preconditions(account: Account) -> None:
    """Where a test's real checks live on in others, those that only led up to them are not missed."""
    real = [check for check in account.missing if check.strictness > Strictness.EXISTENCE]
    if (
        account.pair.after is None
        and real
        and all(loss.check.strictness is Strictness.EXISTENCE for loss in account.losses)
    ):
        account.losses.clear()


def _holds(holder: Account, check: Check, wanted: frozenset[str], weaker: Check | None, is_own: bool) -> bool:
    after = holder.pair.after
    strict = [other for other in live_checks(after) if other.strictness >= check.strictness and other is not weaker]
    if strict and any(
        wanted & row.literals and wanted <= row.literals | holder.gained_literals for row in holder.gained_rows
    ):
        return True
    floor = min(check.strictness, Strictness.PARTIAL) if is_own else check.strictness
    most_guards = len(check.guards) + bool(holder.gained_rows)
    others = [o for o in holder.gained if o is not weaker and o.strictness >= floor and len(o.guards) <= most_guards]
    others = [
        o
        for o in others
        if not (weaker and o.disregards - check.disregards)
        and (not o.wildcards or check.expected_literals <= o.stated_literals)
    ]
    related = [
        other
        for other in others
        if other.opaque
        or other.subject.text == "raises"
        or (is_own and any(value.parts for value in other.expected))
        or other.words & check.words
        or len(wanted) > 1
    ]
    if any(
        wanted <= other.literals and (is_own or other.subject_words & check.subject_words or len(wanted) > 1)
        for other in related
    ):
        return True
    pieces = [*related, weaker] if weaker and related else related
    return (
        is_own
        and len(pieces) > 1
        and wanted <= frozenset().union(*(other.literals for other in pieces))
        and any(wanted & other.literals for other in related)
    )


def _guards_lost_setup(check: Check, after: Test) -> bool:
    """Whether it checked the error of a step that the test no longer takes, while the test's own checks stay."""
    step = terms.value_of(check.subject)
    is_error = check.strictness is Strictness.EXISTENCE and check.subject.text.startswith("err")
    source = step.parts[0].text if step.kind == "call" else step.text
    return is_error and source not in after.tokens and any(not other.incidental for other in live_checks(after))


def _named_in(check: Check) -> frozenset[str]:
    """The words on the check's own line, and in the values that it expects."""
    return (
        check.subject_words | terms.words(*check.expected) | frozenset(_TOKEN.findall(" ".join(check.stated_literals)))
    )


def _is_repeat(check: Check, test: Test) -> bool:
    """Whether the same check stood on the line next to it."""
    return any(
        other is not check
        and other.key == check.key
        and (abs(other.line - check.line) <= 1 or check.strictness <= Strictness.TRUTHY)
        for other in live_checks(test)
    )


def _how_gone(check: Check, after: Test | None) -> str:
    dead = [other for other in (after.behaviour.checks if after else []) if not other.can_fail]
    alike = (
        o for o in dead if o.spelling == check.spelling or overlap(o.subject_words, check.subject_words) >= SAME_SUBJECT
    )
    twin = next(alike, None)
    return f"cannot fail any more: {twin.dead or 'it is always true'}" if twin else _GONE
