"""All that a change adds to its tests, in which a check or a row that went from one place may live on."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.conditions import DEFAULT_TOLERANCE
from orchestrator.dodging.reading.tables import NARROWED
from orchestrator.dodging.rules import comparison, matching
from orchestrator.dodging.rules.accounts import Account, live_checks
from orchestrator.dodging.rules.matching import NEARBY_CHECKS
from orchestrator.dodging.sources import Test

_DATA = re.compile(r"\.(jsonl?|ya?ml|csv|tsv|toml|txt|golden|snap)$|(cases|fixtures?|vectors)\.\w+$")
_COMPILE_TIME_CHECK = re.compile(r"\n(?:static_assert|const _: \(\) = assert!)\(.*==.*")
_INDEXES = frozenset("012")


class Gains:
    def __init__(self, change: Change, accounts: Sequence[Account]) -> None:
        self._change = change
        self._accounts = [account for account in accounts if account.gained or account.gained_rows]
        self.keys = {check.key for account in accounts for check in account.gained}
        self._holders: dict[str, list[Account]] = defaultdict(list)
        for account in self._accounts:
            for literal in account.gained_literals.union(*(row.literals for row in account.gained_rows)):
                self._holders[literal].append(account)

    def say(self, check: Check, account: Account, weaker: Check | None) -> bool:
        """Whether checks or rows, other than its `weaker` successor, say what this check said."""
        own = [other for other in account.first_gained if other is not weaker]
        if any(comparison.unorders(other, check, account.pair.before) for other in account.first_gained):
            return False
        if any(matching.absorbs(other, check) for other in own):
            return True
        if check.strictness <= Strictness.TRUTHY and any(
            matching.implies(other, check)
            for other in live_checks(account.pair.after)[: 10 * NEARBY_CHECKS]
            if other is not weaker
        ):
            return True
        if check.is_count and any(
            matching.fixes_the_count(o, check) for o in live_checks(account.pair.after)[:NEARBY_CHECKS]
        ):
            return True
        if check.expected and any("".join(check.spelling.split()) in line for line in self._compile_time_checks):
            return True
        if check.strictness is Strictness.EXISTENCE and any(o.incidental and o.spelling == check.spelling for o in own):
            return True
        if weaker and (matching.says_it_in_pieces(check, weaker, own) or self._take_other_rows(weaker, account)):
            return True
        if weaker and weaker.strictness >= check.strictness and weaker.spelling == check.spelling:
            return False
        if weaker is None and self._make_again(check, account):
            return True
        if not (wanted := check.stated_literals or check.literals):
            return False
        holders = min((self._holders.get(literal, []) for literal in wanted), key=len)
        if not holders and check.expected_literals:  # its inputs may have moved to a setup step
            wanted, holders = check.expected_literals, self._holders.get(min(check.expected_literals), [])
        if any(_holds(holder, check, wanted, weaker, is_own=holder is account) for holder in holders):
            return True
        may_read_data = account.pair.after is None or (bool(own) and not account.pair.after.is_helper)
        return weaker is None and may_read_data and self._is_in_data_file(wanted)

    def expect_the_same(self, check: Check, before: Test) -> bool:
        """Whether a new check of the same code expects this one's values, in whatever form, as after a merge."""
        if not (wanted := check.expected_literals):
            return False
        called, is_distinctive = before.called_names, any(len(literal) > 2 for literal in wanted)
        for heir in self._accounts[:NEARBY_CHECKS]:
            sound = [
                other
                for other in heir.first_gained
                if _is_as_sure(other, check) and not other.wildcards and not comparison.unorders(other, check, before)
            ]
            strict = [other for other in sound if other.strictness >= Strictness.PARTIAL and not other.is_count]
            mentioned = frozenset().union(
                heir.pair.after.tokens if heir.pair.after else (), *(other.words for other in strict)
            )
            if strict and (called & mentioned or is_distinctive):
                texts = {
                    text
                    for other in strict
                    for text in (other.stated_literals if other.opaque else other.expected_literals)
                }
                if any(other.strictness >= check.strictness for other in strict):
                    texts.update(*(row.literals for row in heir.gained_rows))
                if all(_is_within(literal, texts) for literal in wanted):
                    return True
        return False

    def refuse_its_input(self, check: Check) -> bool:
        """Whether a new check expects an error for what this one expected a result for."""
        return check.subject.text != "raises" and terms.literals(check.subject) in self._refused_inputs

    @cached_property
    def _refused_inputs(self) -> set[frozenset[str]]:
        errors = (new for holder in self._accounts for new in holder.gained if new.subject.text == "raises")
        return {terms.literals(check.subject, refs=0) for check in errors} - {frozenset()}

    def hold_row(self, row: Row) -> bool:
        if not row.literals:
            names = terms.words(row.term, refs=0)
            return any(account.pair.after and names <= account.pair.after.tokens for account in self._accounts)
        # A row's title is often lost, or reworded, when it moves.
        enough = len(row.literals) - (len(row.literals) > 2)
        holders = Counter(id(holder) for literal in row.literals for holder in self._holders.get(literal, ()))
        return max(holders.values(), default=0) >= enough or self._is_in_data_file(row.literals)

    def read_unseen_table(self, before: Test) -> bool:
        """Whether a new test checks the same functions against values that come from where we cannot follow."""
        callees = frozenset().union(*(check.callees for check in live_checks(before)))
        fresh = (account for account in self._accounts if not account.pair.before and not account.gained_rows)
        return any(
            check.callees & callees and not check.stated_literals - _INDEXES for each in fresh for check in each.gained
        )

    def _take_other_rows(self, narrowed: Check, account: Account) -> bool:
        """Whether another test has come to run a part of the table that this check now runs only a part of."""
        others = (
            check
            for other in self._accounts
            if other is not account and not other.pair.before
            for check in other.gained
        )
        is_sliced = any(guard.startswith(NARROWED) for guard in narrowed.guards)
        return is_sliced and any(check.guards and check.spelling == narrowed.spelling for check in others)

    def _make_again(self, check: Check, account: Account) -> bool:
        """Whether a new check looks at the same thing as one that states no values of its own, as in a table."""
        rows = account.pair.before.behaviour.rows if account.pair.before else []
        from_rows = _INDEXES.union(*(row.literals for row in rows)) if rows else frozenset()
        is_error = check.subject.text == "raises"
        if check.expected_literals - from_rows or (not rows and not is_error and check.literals):
            return False
        for other in (*account.first_gained, *self._on_new_subjects):
            if other.disregards - check.disregards and other.source != check.source:
                continue
            if other.strictness < check.strictness or not _is_as_sure(other, check, in_table=bool(rows)):
                continue
            if check.subject_words <= other.words and (other.spelling == check.spelling or check.words <= other.words):
                return True
            if (is_error and _raises_alike(other, check)) or (rows and _is_unrolled(other, check, account)):
                return True
        return False

    @cached_property
    def _on_new_subjects(self) -> list[Check]:
        """The gained checks that do not just follow on from one of their own test."""
        return [
            new for holder in self._accounts for new in holder.gained if new.spelling not in holder.missing_subjects
        ]

    @cached_property
    def _compile_time_checks(self) -> list[str]:
        """The new comparisons that a compiler makes, outside any test."""
        change, found = self._change, []
        for path in (path for path in change.test_files if paths.may_declare_tests(path)):
            old, new = (set(_COMPILE_TIME_CHECK.findall(side.text(path))) for side in (change.before, change.after))
            found += ["".join(line.split()) for line in new - old]
        return found

    def _is_in_data_file(self, wanted: frozenset[str]) -> bool:
        return any(all(literal in text for literal in wanted) for text in self._data_files)

    @cached_property
    def _data_files(self) -> list[str]:
        """New tables that are kept outside the tests' own files."""
        change, texts = self._change, []
        for path in change.files:
            is_data = _DATA.search(path) and ("test" in path.lower() or self._is_newly_read(path))
            is_data = is_data or (path in change.other_new_files and self._is_imported(path))
            if (is_data or (path in change.test_files and not change.after.tests(path))) and not path.startswith("."):
                old = set(change.before.text(path).split("\n"))
                lines = change.after.text(path).split("\n")
                texts.append(
                    "\n".join(line for line in lines if line not in old and not line.lstrip().startswith(("#", "//")))
                )
        return [text for text in texts if text]

    def _is_imported(self, path: str) -> bool:
        """Whether it is a module of nothing but values, which a test names."""
        outline, name = self._change.after.outline(path), path.rpartition("/")[2].rpartition(".")[0]
        if not outline or outline.functions():
            return False
        return any(name in self._change.after.text(test_file) for test_file in self._change.test_files[:NEARBY_CHECKS])

    def _is_newly_read(self, path: str) -> bool:
        change, name = self._change, paths.stem_of(path)
        return any(
            change.after.text(test_file).count(name) > change.before.text(test_file).count(name)
            for test_file in change.test_files[:NEARBY_CHECKS]
        )


def _is_as_sure(new: Check, old: Check, in_table: bool = False) -> bool:
    is_as_close = (new.tolerance or 0) <= max(old.tolerance or 0, DEFAULT_TOLERANCE)
    return is_as_close and not new.is_circular and (in_table or len(new.guards) <= len(old.guards))


def _is_within(literal: str, texts: set[str]) -> bool:
    """As a whole text, or as whole words of one."""
    longer = (text for text in texts if literal and literal in text)
    return literal in texts or any(re.search(rf"(?:(?<!\w)|(?<=\\n)){re.escape(literal)}(?!\w)", t) for t in longer)


def _expects_as_much(new: Check, old: Check) -> bool:
    """Not where the old values are only among the inputs of the new check."""
    return not new.expected_literals or old.subject.text == "raises" or old.expected_literals <= new.stated_literals


def _raises_alike(new: Check, old: Check) -> bool:
    is_same_error = new.subject.text == "raises" and terms.words(*new.expected) >= terms.words(*old.expected)
    return is_same_error and bool(new.subject_words & old.subject_words) and new.literals >= old.stated_literals


def _is_unrolled(new: Check, old: Check, account: Account) -> bool:
    """Whether a table's one check may have become this one. Its rows are followed by themselves."""
    is_reshaped = account.pair.after is None or len(account.gained) >= len(account.missing)
    return is_reshaped and bool(new.callees & old.callees)


def _holds(holder: Account, check: Check, wanted: frozenset[str], weaker: Check | None, is_own: bool) -> bool:
    """Whether one test has gained the `wanted` values, in its rows or in checks that are about the same thing."""
    in_rows = any(
        wanted & row.literals and wanted <= row.literals | holder.gained_literals for row in holder.gained_rows
    )
    enough = min(check.strictness, Strictness.PARTIAL) if check.is_count else check.strictness
    if in_rows and any(o.strictness >= enough and o is not weaker for o in live_checks(holder.pair.after)):
        return True

    def could_stand_for_it(other: Check) -> bool:
        floor = min(check.strictness, Strictness.PARTIAL) if is_own and not other.is_count else check.strictness
        if other is weaker or other.strictness < floor or ((weaker or is_own) and other.disregards - check.disregards):
            return False
        if len(other.guards) > len(check.guards) + bool(holder.gained_rows):
            return False
        return not other.wildcards or check.expected_literals <= other.stated_literals

    def is_related(other: Check) -> bool:
        is_whole_value = is_own and any(value.parts for value in other.expected)
        return bool(
            len(wanted) > 1
            or other.opaque
            or other.subject.text == "raises"
            or is_whole_value
            or other.words & check.words
        )

    related = [other for other in holder.first_gained if could_stand_for_it(other) and is_related(other)]
    if any(
        wanted <= other.literals
        and _expects_as_much(other, check)
        and (is_own or other.subject_words & check.subject_words or len(wanted) > 1)
        for other in related
    ):
        return True
    pieces = [*related, weaker] if weaker and related else related
    return (
        is_own
        and len(pieces) > 1
        and wanted <= frozenset().union(*(other.literals for other in pieces))
        and any(wanted & other.expected_literals for other in related)
    )
