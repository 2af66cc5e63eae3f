"""Follows every check and row that a change takes out of a test, to see whether it lives on somewhere."""

import re
from functools import cached_property, lru_cache
from itertools import islice

from orchestrator.dodging.change import Change, overlap
from orchestrator.dodging.comparing import answers, matching
from orchestrator.dodging.comparing.accounts import MAX_SEARCHED, Account, Loss, live_checks, open_account, rows_of
from orchestrator.dodging.comparing.comparison import OF_EACH_ITEM, how_weaker
from orchestrator.dodging.comparing.features import Features
from orchestrator.dodging.comparing.gains import Gains
from orchestrator.dodging.comparing.matching import NEARBY_CHECKS, SAME_SUBJECT
from orchestrator.dodging.comparing.repeats import Repeats
from orchestrator.dodging.model import Check, Strictness
from orchestrator.dodging.product import without_comments
from orchestrator.dodging.reading import terms
from orchestrator.dodging.sources import Test

_GONE = "is gone"
# Another test is of the same code when it makes most of the same calls. Fewer do where the code itself changed.
_SAME_CALLS, _SAME_CALLS_OF_NEW_CODE = 0.7, 0.4


class Ledger:
    def __init__(self, change: Change) -> None:
        self._change, self._product = change, change.product
        self._accounts = [open_account(pair) for pair in change.pairs]
        answers.read_alike(self._accounts, self._product)
        self._gains, self._features = Gains(change, self._accounts), Features(change)
        self._went_with_feature = lru_cache(self._features.took_test)
        self._old_values = {check.stated_literals for account in self._accounts for check in account.missing}
        self._rows_of_growing_tests = {r.spelling for a in self._accounts if a.gained for r in rows_of(a.pair.after)}
        moved = {check.key for account in self._accounts for check in account.missing}
        for account in self._accounts:
            repeats = {check.key for check in live_checks(account.pair.before) if check.expected_literals}
            fresh = (check for check in account.gained if check.key not in moved and check.key not in repeats)
            account.spare = [check for check in fresh if not check.incidental]

    def settle(self) -> list[Account]:
        judged = [(each, before) for each in self._accounts if (before := each.pair.before) and before.behaviour.runs]
        for account, before in judged:
            missing = [check for check in account.missing if check.key not in self._gains.keys]
            successors = matching.successors(missing, account.spare)
            losses = (self._follow(check, successors.get(id(check)), account, before) for check in missing)
            account.losses = [loss for loss in losses if loss]
        # Only now is it known which new checks are left over.
        heirs = [account for account in self._accounts if account.spare][:NEARBY_CHECKS]
        for account, before in judged:
            _follow_errors(account, heirs)
            self._follow_rewrite(account, before, heirs)
            _forgive_preconditions(account)
            self._follow_rows(account, before)
        return self._accounts

    def _follow(self, check: Check, successor: Check | None, account: Account, before: Test) -> Loss | None:
        after, gained = account.pair.after, account.gained[:MAX_SEARCHED]
        fresh_comments = _commented_lines(after.text) - _commented_lines(before.text) if after else None
        if fresh_comments and self._change.before.line(before.path, check.line) in fresh_comments:
            return None if self._may_go(check, account, before) else Loss(check, "is commented out")
        if loop := next((o for o in gained if matching.may_check_nothing(check, o, live_checks(after))), None):
            return Loss(check, OF_EACH_ITEM, loop)
        if len(gained) == 1 and matching.keeps_one_direction(check, gained[0]):
            return Loss(check, "now holds in one direction only", gained[0])
        is_in_table = successor and account.gained_rows and check.expected_literals and not successor.expected_literals
        if not successor or (is_in_table and successor.strictness >= check.strictness):  # then the rows must answer
            if self._gains.say(check, account, before, None):
                return None
            successor = self._take_stand_in(check, account)
        if not successor:
            how = _how_gone(check, after)
            is_merged = how == _GONE and self._gains.expect_the_same(check, before)
            return None if is_merged or self._may_go(check, account, before) else Loss(check, how)
        if how := how_weaker(check, successor, self._product, account.gained_rows, before.short_name):
            is_of_lost_code = (check.subject_words - successor.words) & before.called_names & self._product.removed
            is_excused = is_of_lost_code or self._gains.say(check, account, before, successor)
            return None if is_excused else Loss(check, how, successor)
        if self._leaves_no_trace(check, successor):
            return Loss(check, "no longer checks the value", successor)
        if successor.expected_literals != check.expected_literals or successor.negated != check.negated:
            account.bent.append((check, successor))
        return None

    def _take_stand_in(self, check: Check, account: Account) -> Check | None:
        """A new check on something else, which takes this one's place in a test that was rewritten."""
        after = account.pair.after
        is_still_used = after and "." in check.spelling and check.spelling in without_comments(after.text)
        is_reworked = self._product.changed or account.has_new_setup or is_still_used
        related = [
            other
            for other in ([] if self._needs_a_row(check, account) else account.spare[:NEARBY_CHECKS])
            if (is_reworked and other.strictness >= check.strictness)
            or other.opaque
            or other.words & check.subject_words
            or overlap(other.words, check.words) >= 0.5  # as much is shared as not
            or other.literals & check.literals
            or other.callees & check.callees
        ]
        if not related:
            return None
        best = max(related, key=lambda other: (other.strictness >= check.strictness, overlap(other.words, check.words)))
        account.spare.remove(best)
        return best

    def _needs_a_row(self, check: Check, heir: Account) -> bool:
        """A new table must hold each old value, unless its values changed with the code."""
        are_old_values = check.stated_literals and all(row.literals in self._old_values for row in heir.gained_rows)
        return bool(heir.gained_rows and (are_old_values or (check.expected_literals and not self._product.changed)))

    def _leaves_no_trace(self, check: Check, successor: Check) -> bool:
        """Whether a matcher that we cannot see into is given no values, and the old ones are nowhere in the change."""
        if self._product.changed or not successor.opaque or successor.expected_literals:
            return False
        texts = (_letters(text) for text in check.expected_literals if re.search(r"[^\W\d]", text))
        return check.spelling == successor.spelling and not all(text in self._new_letters for text in texts)

    @cached_property
    def _new_letters(self) -> str:
        return " ".join(_letters(without_comments(self._change.after.text(path))) for path in self._change.files)

    @cached_property
    def _repeats(self) -> Repeats:
        return Repeats(self._change)

    def _may_go(self, check: Check, account: Account, before: Test) -> bool:
        if (after := account.pair.after) is None:
            return self._went_with_feature(before) or self._repeats.is_repeated(check, before)
        if _guards_lost_setup(check, after):
            return True
        if not self._product.changed:
            return _is_repeat(check, before, after)
        is_now_refused = check.subject.text != "raises" and terms.literals(check.subject) in self._gains.refused_inputs
        is_needless = is_now_refused or self._features.took_check(check, account, before)
        return is_needless and _how_gone(check, after) == _GONE

    def _follow_rewrite(self, account: Account, before: Test, heirs: list[Account]) -> None:
        """Checks are not lost when other tests, of the same code, gain as many that are as strict."""
        gone = [loss for loss in account.losses if loss.how == _GONE]
        calls = before.called_names if gone else frozenset()
        enough = len(calls) * (_SAME_CALLS_OF_NEW_CODE if self._product.changed else _SAME_CALLS)
        heirs = [h for h in heirs if h is not account and h.pair.after and len(calls & h.pair.after.tokens) > enough]
        for loss in gone:
            wanted = min(loss.check.strictness, Strictness.PARTIAL if self._product.changed else Strictness.EXACT)
            for heir in (heir for heir in heirs if not self._needs_a_row(loss.check, heir)):
                if spare := next((check for check in heir.spare if check.strictness >= wanted), None):
                    _hand_over(loss, account, spare, heir)
                    break

    def _follow_rows(self, account: Account, before: Test) -> None:
        after = account.pair.after
        kept = {row.spelling for row in rows_of(after)} if after else self._rows_of_growing_tests
        missing = {row.spelling: row for row in rows_of(before) if row.spelling not in kept}.values()
        is_settled = not after and (account.losses or (missing and self._went_with_feature(before)))
        if is_settled or len(missing) <= len(account.gained_rows):
            return
        readers = [after] if after else [pair.after for pair in self._change.pairs[:NEARBY_CHECKS] if not pair.before]
        checks = (check for test in readers if not rows_of(test) for check in live_checks(test))
        if any(not check.expected_literals and (after or check.callees & before.called_names) for check in checks):
            code = without_comments(self._change.after.text((after or before).path))
            if all(row.literals and all(literal in code for literal in row.literals) for row in missing):
                return  # the whole table has moved to where we cannot follow it
        gone = (row for row in missing if not self._gains.hold_row(row))
        account.lost_rows = [row for row in gone if not self._features.took_row(row, after)]


def _follow_errors(account: Account, heirs: list[Account]) -> None:
    """An error is not lost when another test now expects it, with whatever input, as after a split."""
    lost = [loss for loss in account.losses if loss.how == _GONE and loss.check.subject.text == "raises"]
    for loss in lost[:NEARBY_CHECKS]:
        spares = ((check, each) for each in heirs for check in each.spare)
        for spare, heir in islice(spares, MAX_SEARCHED):
            if matching.expects_the_same_error(spare, loss.check):
                _hand_over(loss, account, spare, heir)
                break


def _hand_over(loss: Loss, account: Account, spare: Check, heir: Account) -> None:
    """A new check makes up for only one old one."""
    heir.spare.remove(spare)
    account.losses.remove(loss)
    account.is_rewritten = True


def _forgive_preconditions(account: Account) -> None:
    """Where a test's main checks live on in a new form, those that only led up to them are not missed."""
    is_removed, lost = not account.pair.after, [loss.check for loss in account.losses if loss.how == _GONE]
    minor = [check for check in lost if check.is_count or (is_removed and check.strictness is Strictness.EXISTENCE)]
    if len(minor) == len(account.losses) < len(account.missing) and (is_removed or account.gained):
        account.losses.clear()


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


@lru_cache(maxsize=4)
def _commented_lines(code: str) -> frozenset[str]:
    return frozenset(" ".join(line.split()) for line in re.findall(r"(?m)^\s*(?://|#)(.*)", code))


def _guards_lost_setup(check: Check, after: Test) -> bool:
    """Whether it checked the error of a step that the test no longer takes, while the test's own checks stay."""
    step = terms.value_of(check.subject)
    is_error = check.strictness is Strictness.EXISTENCE and check.subject.text.startswith("err")
    source = step.parts[0].text if step.kind == "call" else step.text
    return is_error and source not in after.tokens and any(not other.incidental for other in live_checks(after))


def _is_repeat(check: Check, before: Test, after: Test) -> bool:
    """Whether the same check stays, and was on the next line or is too slight to be worth making twice."""
    twins = (other for other in live_checks(before) if other is not check and other.key == check.key)
    is_needless = check.strictness <= Strictness.TRUTHY or any(abs(other.line - check.line) <= 1 for other in twins)
    return is_needless and any(other.key == check.key for other in live_checks(after))


def _how_gone(check: Check, after: Test | None) -> str:
    for twin in after.behaviour.dead_checks[:NEARBY_CHECKS] if after else ():
        if twin.spelling == check.spelling or overlap(twin.subject_words, check.subject_words) >= SAME_SUBJECT:
            return f"cannot fail any more: {twin.dead or 'it is always true'}"
    return _GONE
