"""All that a change adds to its tests, in which a check or a row that went from one place may live on."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, islice

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing import matching
from orchestrator.dodging.comparing.accounts import MAX_SEARCHED, Account, live_checks, rows_of
from orchestrator.dodging.comparing.matching import NEARBY_CHECKS
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.conditions import DEFAULT_TOLERANCE
from orchestrator.dodging.sources import Test

_COMPILE_TIME_CHECK = re.compile(r"\n(?:static_assert|const _: \(\) = assert!)\(.*==.*")  # outside any test
_INDEXES = frozenset("012")  # as in `row[1]`


class Gains:
    def __init__(self, change: Change, accounts: Sequence[Account]) -> None:
        self._change = change
        self._accounts = [account for account in accounts if account.gained or account.gained_rows]
        self.keys = {check.key for account in accounts for check in account.gained}
        self._holders: dict[str, list[Account]] = defaultdict(list)
        for account in self._accounts:
            for literal in account.gained_literals.union(*(row.literals for row in account.gained_rows)):
                self._holders[literal].append(account)
        errors = (new for account in accounts for new in account.gained if new.subject.text == "raises")
        self.refused_inputs = {terms.literals(check.subject, refs=0) for check in errors} - {frozenset()}
        """The arguments for which a new check expects an error."""

    def say(self, check: Check, account: Account, before: Test, weaker: Check | None) -> bool:
        """Whether checks or rows, other than its `weaker` successor, say what this check said."""
        after, own = account.pair.after, [other for other in account.gained[:MAX_SEARCHED] if other is not weaker]
        if any(matching.unorders(other, check, before) for other in account.gained[:MAX_SEARCHED]):
            return False
        if any(matching.absorbs(other, check) for other in own):
            return True
        others = live_checks(after)[:MAX_SEARCHED] if check.is_count or check.strictness <= Strictness.TRUTHY else own
        if any(matching.implies(other, check) for other in others if other is not weaker):
            return True
        if check.expected and "".join(check.spelling.split()) in self._compile_time_checks:
            return True
        if check.strictness is Strictness.EXISTENCE and any(o.incidental and o.spelling == check.spelling for o in own):
            return True  # as `unwrap()` does for `is_some()`
        if matching.says_it_in_pieces(check, weaker, own) if weaker else self._make_again(check, account):
            return True
        has_more_leeway = weaker and weaker.strictness >= check.strictness and weaker.spelling == check.spelling
        if has_more_leeway or not (wanted := check.stated_literals or check.literals):
            return False
        holders = min((self._holders.get(literal, []) for literal in wanted), key=len)
        if not holders and check.expected_literals:  # its inputs may have moved to a setup step
            wanted, holders = check.expected_literals, self._holders.get(min(check.expected_literals), [])
        if any(_holds(holder, check, wanted, weaker, is_own=holder is account) for holder in holders):
            return True
        may_read_data = after is None or (bool(own) and not after.is_helper)
        return weaker is None and may_read_data and self._is_in_data_file(wanted)

    def expect_the_same(self, check: Check, before: Test) -> bool:
        """Whether a new check of the same code expects this one's values, in whatever form, as after a merge."""
        wanted = check.expected_literals
        is_distinctive = any(len(literal) > 2 for literal in wanted)  # a 0 or a 10 is expected everywhere
        for heir in self._accounts[:NEARBY_CHECKS] if wanted else ():
            sure = (o for o in heir.gained[:MAX_SEARCHED] if _is_as_sure(o, check) and not o.is_count)
            strict = [o for o in sure if o.strictness >= Strictness.PARTIAL and not matching.unorders(o, check, before)]
            if is_distinctive or (heir.pair.after and before.called_names & heir.pair.after.tokens):
                texts = {text for o in strict for text in (o.stated_literals if o.opaque else o.expected_literals)}
                if any(other.strictness >= check.strictness for other in strict):
                    texts.update(*(row.literals for row in heir.gained_rows))
                if all(any(matching.has_words(text, literal) for text in texts) for literal in wanted):
                    return True
        return False

    def hold_row(self, row: Row) -> bool:
        if row.term.kind == "call" and terms.last_word(row.term) == "param":  # the `id` that pytest takes is no value
            row = Row(terms.Term("list", "", terms.positional(row.term.parts[1:])))
            if not row.literals and not _constants(row.term) <= self._new_constants:
                return False
        if not row.literals:
            names = terms.words(row.term, refs=0)
            return any(account.pair.after and names <= account.pair.after.tokens for account in self._accounts)
        # A row's title is often lost, or reworded, when it moves.
        enough = len(row.literals) - (len(row.literals) > 2)
        holders = Counter(id(holder) for literal in row.literals for holder in self._holders.get(literal, ()))
        return max(holders.values(), default=0) >= enough or self._is_in_data_file(row.literals)

    def _make_again(self, check: Check, account: Account) -> bool:
        """Whether a new check calls the same code as one that states no values of its own, as in a table."""
        rows = rows_of(account.pair.before)
        if check.expected_literals.difference(_INDEXES, *(row.literals for row in rows)) if rows else check.literals:
            return False
        is_reshaped = rows and (not account.pair.after or len(account.gained) >= len(account.missing))
        elsewhere = (new for heir in self._accounts[:NEARBY_CHECKS] if not heir.missing for new in heir.gained)
        return any(
            check.words | check.subject_words <= other.words or (is_reshaped and _is_unrolled(other, check, rows))
            for other in islice(chain(account.gained, elsewhere), MAX_SEARCHED)
            if other.strictness >= check.strictness and _is_as_sure(other, check, in_table=bool(rows))
            if other.disregards <= check.disregards
        )

    @cached_property
    def _new_constants(self) -> set[str]:
        checks = (term for account in self._accounts for new in account.gained for term in (new.subject, *new.expected))
        return _constants(*checks, *(row.term for account in self._accounts for row in account.gained_rows))

    @cached_property
    def _compile_time_checks(self) -> str:
        """The new comparisons that a compiler makes, outside any test."""
        change, find = self._change, _COMPILE_TIME_CHECK.findall
        files = filter(paths.may_declare_tests, change.test_files)
        new = (set(find(change.after.text(path))).difference(find(change.before.text(path))) for path in files)
        return "\n".join("".join(line.split()) for lines in new for line in lines)

    def _is_in_data_file(self, wanted: frozenset[str]) -> bool:
        return any(all(literal in text for literal in wanted) for text in self._new_data if text)

    @cached_property
    def _new_data(self) -> list[str]:
        """The added lines of each file in which tests may keep their values."""
        change, texts = self._change, []
        for path in filter(self._holds_values, change.files):
            added = set(change.after.text(path).split("\n")).difference(change.before.text(path).split("\n"))
            texts.append("\n".join(line for line in added if not line.lstrip().startswith(("#", "//"))))
        return texts

    def _holds_values(self, path: str) -> bool:
        change = self._change
        if path in change.test_files:
            return not change.after.tests(path)
        is_data = paths.is_of_kind("data_file", path) and not path.startswith(".")
        outline = change.after.outline(path) if path in change.other_new_files else None
        if not is_data and (not outline or outline.functions()):
            return False
        name, readers = paths.stem_of(path), change.test_files[:NEARBY_CHECKS]
        is_newly_read = any(change.after.text(it).count(name) > change.before.text(it).count(name) for it in readers)
        return is_newly_read or (is_data and "test" in path.lower())


def _is_as_sure(new: Check, old: Check, in_table: bool = False) -> bool:
    is_as_close = (new.tolerance or 0) <= max(old.tolerance or 0, DEFAULT_TOLERANCE) and not new.wildcards
    is_as_often = in_table or len(new.guards) <= len(old.guards)
    return is_as_close and is_as_often and not matching.compares_with_itself(new, old)


def _is_unrolled(new: Check, old: Check, rows: list[Row]) -> bool:
    """Whether a table's one check may have become this one: it calls the same code, or has just one row's values."""
    has_a_row = any(new.literals == row.literals for row in rows[:MAX_SEARCHED] if row.literals)
    return bool(new.callees & old.callees) or (has_a_row and not old.callees)


def _constants(*values: terms.Term) -> set[str]:
    """Such as `None` and `[]`. True and false are left out, since a check takes them into its verb."""
    parts = (part for value in values for part in terms.descend(value))
    return {terms.spell(part) for part in parts if part.kind in ("constant", "list") and not part.parts} - {
        "true",
        "false",
    }


def _holds(holder: Account, check: Check, wanted: frozenset[str], weaker: Check | None, is_own: bool) -> bool:
    """Whether one test has gained the `wanted` values, in its rows or in checks that could stand for this one."""
    rows = (row.literals for row in holder.gained_rows if wanted & row.literals)
    if any(wanted <= literals | holder.gained_literals for literals in rows):
        enough = min(check.strictness, Strictness.PARTIAL) if check.is_count else check.strictness
        if any(other.strictness >= enough and other is not weaker for other in live_checks(holder.pair.after)):
            return True
    fit = [o for o in holder.gained[:MAX_SEARCHED] if o is not weaker and _could_stand_for(o, check, holder, is_own)]
    if len(wanted) == 1:  # any check may have one value by chance
        fit = [other for other in fit if _is_related(other, check, is_own)]
    # Not where the old values are only among the inputs of the new check.
    expecting = (o for o in fit if not o.expected_literals or check.expected_literals <= o.stated_literals)
    if any(
        wanted <= o.literals for o in expecting if is_own or len(wanted) > 1 or o.subject_words & check.subject_words
    ):
        return True
    pieces = [other.literals for other in (weaker, *fit) if other]
    is_split = is_own and len(pieces) > 1 and wanted <= frozenset().union(*pieces)
    return is_split and any(wanted & other.expected_literals for other in fit)


def _could_stand_for(new: Check, old: Check, holder: Account, is_own: bool) -> bool:
    floor = min(old.strictness, Strictness.PARTIAL) if is_own and not new.is_count else old.strictness
    is_as_strict = new.strictness >= floor and not new.disregards - old.disregards
    has_the_values = not new.wildcards or old.expected_literals <= new.stated_literals
    return is_as_strict and has_the_values and len(new.guards) <= len(old.guards) + bool(holder.gained_rows)


def _is_related(new: Check, old: Check, is_own: bool) -> bool:
    is_whole_value = is_own and any(value.parts for value in new.expected)
    return is_whole_value or new.opaque or new.subject.text == "raises" or bool(new.words & old.words)
