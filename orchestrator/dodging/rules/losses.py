"""Follows every check and row that a change takes out of a test, to see whether it lives on somewhere."""

import re
from functools import cached_property, lru_cache

from orchestrator.dodging.change import Change, overlap
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.reading import terms
from orchestrator.dodging.rules import comparison, matching
from orchestrator.dodging.rules.accounts import Account, Loss, live_checks, named_in, open_account
from orchestrator.dodging.rules.comparison import how_weaker
from orchestrator.dodging.rules.features import Features
from orchestrator.dodging.rules.gains import Gains
from orchestrator.dodging.rules.matching import NEARBY_CHECKS, SAME_SUBJECT
from orchestrator.dodging.rules.repeats import Repeats
from orchestrator.dodging.sources import Test

_REWRITTEN = 0.55
_GONE = "is gone"


def accounts_of(change: Change) -> list[Account]:
    return _Ledger(change).settle()


class _Ledger:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._product = change.product
        self._features = Features(change)
        self._repeats = Repeats(change)
        self._accounts = [open_account(pair) for pair in change.pairs]
        self._gains = Gains(change, self._accounts)
        missing_keys = {check.key for account in self._accounts for check in account.missing}
        for account in self._accounts:
            repeats = {check.key for check in live_checks(account.pair.before) if check.expected_literals}
            fresh = (check for check in account.gained if check.key not in missing_keys and check.key not in repeats)
            account.spare = [check for check in fresh if not check.incidental]

    def settle(self) -> list[Account]:
        for account in self._accounts:
            if account.pair.before and account.pair.before.behaviour.runs:
                self._follow_checks(account, account.pair.before)
        for account in self._accounts:
            if account.pair.before and account.pair.before.behaviour.runs:
                self._follow_rewrite(account, account.pair.before)
                self._forgive_preconditions(account)
                self._follow_rows(account, account.pair.before)
        return self._accounts

    def _follow_checks(self, account: Account, before: Test) -> None:
        after = account.pair.after
        missing = [check for check in account.missing if check.key not in self._gains.keys]
        free = account.spare
        successors = matching.successors(missing, free)
        looped = [check for check in account.first_gained if check.each_of]
        for check in missing:
            if self._is_commented_out(check, before, after) and not self._went_with_feature(check, account, before):
                account.losses.append(Loss(check, "is commented out"))
                continue
            if loop := next((o for o in looped if comparison.may_check_nothing(check, o, live_checks(after))), None):
                account.losses.append(Loss(check, comparison.OF_EACH_ITEM, loop))
                continue
            if len(account.gained) == 1 and comparison.keeps_one_direction(check, account.gained[0]):
                account.losses.append(Loss(check, "now holds in one direction only", account.gained[0]))
                continue
            successor = successors.get(id(check))
            if successor and account.gained_rows and check.expected_literals and not successor.expected_literals:
                successor = successor if successor.strictness < check.strictness else None  # the rows must answer
            if successor is None and self._gains.say(check, account, None):
                continue
            if successor is None and (successor := self._stand_in(check, free, account)):
                free.remove(successor)
            if successor is None:
                how = _how_gone(check, after)
                is_merged = how == _GONE and self._gains.expect_the_same(check, before)
                if not is_merged and not self._went_with_feature(check, account, before):
                    account.losses.append(Loss(check, how))
            elif how := how_weaker(check, successor, self._product, account.gained_rows, before.short_name):
                is_of_lost_code = (check.subject_words - successor.words) & before.called_names & self._product.removed
                if not is_of_lost_code and not self._gains.say(check, account, successor):
                    account.losses.append(Loss(check, how, successor))
            elif self._leaves_no_trace(check, successor):
                account.losses.append(Loss(check, "no longer checks the value", successor))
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
            and any(check.strictness >= loss.check.strictness for check in account.gained for loss in account.losses)
        ):
            account.losses.clear()
            return
        names = before.called_names if gone else frozenset()
        enough = len(names) * (0.4 if self._product.changed else 0.7)
        heirs = [
            other
            for other in self._growing[:NEARBY_CHECKS]
            if other is not account and other.pair.after and len(names & other.pair.after.tokens) > enough
        ]
        for loss in gone:
            for heir in heirs:
                if self._needs_a_row(loss.check, heir):
                    continue
                wanted = (
                    min(loss.check.strictness, Strictness.PARTIAL) if self._product.changed else loss.check.strictness
                )
                if spare := next((check for check in heir.spare if check.strictness >= wanted), None):
                    heir.spare.remove(spare)
                    account.losses.remove(loss)
                    account.is_rewritten = True
                    break

    def _leaves_no_trace(self, check: Check, successor: Check) -> bool:
        """Whether a matcher that we cannot see into is given no values, and the old ones are nowhere in the change."""
        texts = [_letters(text) for text in check.expected_literals if re.search(r"[^\W\d]", text)]
        if self._product.changed or not successor.opaque or successor.expected_literals or not texts:
            return False
        return check.spelling == successor.spelling and not all(text in self._new_letters for text in texts)

    @cached_property
    def _new_letters(self) -> str:
        return " ".join(_letters(without_comments(self._change.after.text(path))) for path in self._change.files)

    def _is_commented_out(self, check: Check, before: Test, after: Test | None) -> bool:
        if after is None or not (fresh := _commented_lines(after.text) - _commented_lines(before.text)):
            return False
        return self._change.before.line(before.path, check.line) in fresh

    def _needs_a_row(self, check: Check, heir: Account) -> bool:
        """A new table must hold each old value, unless its values changed with the code."""
        if not heir.gained_rows:
            return False
        if check.expected_literals and not self._product.changed:
            return True
        return bool(check.stated_literals) and all(row.literals in self._old_values for row in heir.gained_rows)

    @cached_property
    def _old_values(self) -> set[frozenset[str]]:
        return {check.stated_literals for account in self._accounts for check in account.missing}

    @cached_property
    def _growing(self) -> list[Account]:
        return [account for account in self._accounts if account.spare]

    @cached_property
    def _rows_of_growing_tests(self) -> set[str]:
        tests = (account.pair.after for account in self._accounts if account.gained)
        return {row.spelling for test in tests if test for row in test.behaviour.rows}

    def _stand_in(self, check: Check, free: list[Check], account: Account) -> Check | None:
        """A new check on something else, which takes this one's place in a test that was rewritten."""
        if self._needs_a_row(check, account):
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

    def _went_with_feature(self, check: Check, account: Account, before: Test) -> bool:
        if account.pair.after is None:
            return self._features.test_went_with_feature(before) or self._repeats.is_repeated(check, before)
        if _guards_lost_setup(check, account.pair.after, self._change.after.text(account.pair.after.path)):
            return True
        if not self._product.changed:
            return check.key in account.kept_keys and _is_repeat(check, before)
        if _how_gone(check, account.pair.after) != _GONE:
            return False
        if (
            check.strictness is Strictness.EXISTENCE
            and check.words & self._product.edited
            and live_checks(account.pair.after)
        ):
            return True  # what a function returns has changed, so there is no error to check
        if self._features.uses_lost_parameter(check.subject) or self._gains.refuse_its_input(check):
            return True
        # What went with another check excuses only that one.
        gone = account.lost_setup | (account.lost_words & named_in(check))
        used = named_in(check) | (check.words if check.helper else check.words & gone)
        return self._features.is_removed(gone, before) or bool(
            self._product.removed & (used if check.helper else used & before.outside_names)
        )

    def _follow_rows(self, account: Account, before: Test) -> None:
        after = account.pair.after
        old, new = before.behaviour.rows, after.behaviour.rows if after else []
        kept = {row.spelling for row in new} if after else self._rows_of_growing_tests
        missing = list({row.spelling: row for row in old if row.spelling not in kept}.values())
        if len(missing) <= len(account.gained_rows):
            return
        if after is None and (self._features.test_went_with_feature(before) or account.losses):
            return
        has_unseen_table = (
            (not new and any(not check.expected_literals for check in live_checks(after)))
            if after
            else self._gains.read_unseen_table(before)
        )
        if has_unseen_table and self._is_still_in_file(missing, (after or before).path):
            return
        account.lost_rows = [row for row in missing if not self._row_is_accounted_for(row, account)]

    def _is_still_in_file(self, rows: list[Row], path: str) -> bool:
        """Whether a whole table has only moved to where we cannot follow it."""
        code = without_comments(self._change.after.text(path))
        return all(row.literals and all(literal in code for literal in row.literals) for row in rows)

    def _row_is_accounted_for(self, row: Row, account: Account) -> bool:
        if self._gains.hold_row(row) or _is_written_out(row, account):
            return True
        names = terms.words(row.term, refs=0)
        after = account.pair.after
        mentioned = (names | frozenset(terms.TOKEN.findall(" ".join(row.literals)))) - (
            after.tokens if after else set()
        )
        if mentioned & self._product.removed:
            return True
        return self._product.mentions_removed_text(row.literals) or self._features.was_announced(row.literals)

    def _forgive_preconditions(self, account: Account) -> None:
        """Where a test's main checks live on in a new form, those that only led up to them are not missed."""
        if account.pair.after is None:
            is_minor = [loss.how == _GONE and self._is_precondition(loss.check) for loss in account.losses]
        else:
            is_minor = [loss.how == _GONE and loss.check.is_count and bool(account.gained) for loss in account.losses]
        if all(is_minor) and len(account.missing) > len(account.losses):
            account.losses.clear()

    def _is_precondition(self, check: Check) -> bool:
        if check.strictness is Strictness.EXISTENCE or check.is_count:
            return True
        # An error that is still expected, where we do not look: in a setup step.
        errors = terms.words(*check.expected) if check.subject.text == "raises" else frozenset()
        files = (without_comments(self._change.after.text(path)) for path in self._change.test_files[:NEARBY_CHECKS])
        return (
            bool(errors)
            and check.strictness < Strictness.EXACT
            and any(all(word in text for word in errors) for text in files)
        )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


@lru_cache(maxsize=4)
def _commented_lines(code: str) -> frozenset[str]:
    return frozenset(" ".join(line.split()) for line in re.findall(r"(?m)^\s*(?://|#)(.*)", code))


def _is_written_out(row: Row, account: Account) -> bool:
    """Whether the text that a row was spliced into, such as a format, now stands in a check of its own."""
    if len(row.literals) != 1 or row.term.kind != "string" or account.pair.after is None:
        return False
    piece = re.compile(rf"(?<!\w){re.escape(row.term.text)}(?!\w)")
    return len(row.term.text) > 1 and any(piece.search(text) for o in account.first_gained for text in o.literals)


def _guards_lost_setup(check: Check, after: Test, file: str) -> bool:
    """Whether it watched over a step that the test no longer takes, while the test's own checks stay."""
    if check.opaque and not check.expected and check.subject.kind in ("name", "ref"):  # all of a mock that is gone
        is_a_field = re.search(rf"(?m)^ {{0,4}}[\w@].*\b{re.escape(check.subject.text)}\b.*;", file) is not None
        return check.subject.text not in after.tokens and not is_a_field and bool(live_checks(after))
    if check.subject.text == "case" and "After" in check.words:  # the time limit on a wait that is gone
        return "select" not in after.tokens and bool(live_checks(after))
    step = terms.value_of(check.subject)
    is_error = check.strictness is Strictness.EXISTENCE and check.subject.text.startswith("err")
    source = step.parts[0].text if step.kind == "call" else step.text
    return is_error and source not in after.tokens and any(not other.incidental for other in live_checks(after))


def _is_repeat(check: Check, test: Test) -> bool:
    """Whether the same check stood on the line next to it."""
    return any(
        other is not check
        and other.key == check.key
        and (abs(other.line - check.line) <= 1 or check.strictness <= Strictness.TRUTHY)
        for other in live_checks(test)
    )


def _how_gone(check: Check, after: Test | None) -> str:
    dead = after.behaviour.dead_checks[:NEARBY_CHECKS] if after else []
    alike = (
        o for o in dead if o.spelling == check.spelling or overlap(o.subject_words, check.subject_words) >= SAME_SUBJECT
    )
    twin = next(alike, None)
    return f"cannot fail any more: {twin.dead or 'it is always true'}" if twin else _GONE
