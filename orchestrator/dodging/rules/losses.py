"""Follows every check and row that a change takes out of a test, to see whether it lives on somewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change, Pair, overlap
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.product import without_comments, word_parts
from orchestrator.dodging.reading import assertions, terms
from orchestrator.dodging.rules.comparison import how_weaker
from orchestrator.dodging.sources import Test

_REWRITTEN = 0.55
_GONE = "is gone"
_SAME_SUBJECT = 0.34
_ANNOUNCES_REMOVAL = re.compile(r"(?i)\b(remov|drop|delet|revert|deprecat|retir|no longer|replac|get rid|kill)")
_TOKEN = re.compile(r"\w+")
# Past this many comparisons in one test, only checks that stand near each other are compared.
_NEARBY_CHECKS = 100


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


def accounts_of(change: Change) -> list[Account]:
    return _Ledger(change).settle()


def _checks(test: Test | None) -> list[Check]:
    return test.behaviour.live_checks if test else []


def _open_account(pair: Pair) -> Account:
    old, new = _checks(pair.before), _checks(pair.after)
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


class _Ledger:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._product = change.product
        self._accounts = [_open_account(pair) for pair in change.pairs]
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
                self._follow_rows(account, account.pair.before)
        return self._accounts

    def _follow_checks(self, account: Account, before: Test) -> None:
        after = account.pair.after
        missing = [check for check in account.missing if check.key not in self._gained_keys]
        free = account.spare
        successors = _successors(missing, free)
        for check in missing:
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
            elif how := how_weaker(check, successor, self._product, has_new_rows=bool(account.gained_rows)):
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
            and 2 * strict >= len(account.missing)
            and strict >= len(account.losses) - len(gone) + 1
        ):
            account.losses.clear()
            return
        names = _called_names(before) if gone else frozenset()
        enough = len(names) * (0.4 if self._product.changed else 0.7)
        heirs = [
            other
            for other in self._growing[:_NEARBY_CHECKS]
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
        related = [
            other
            for other in free[:_NEARBY_CHECKS]
            if other.strictness >= check.strictness or other.words & check.words or other.literals & check.literals
        ]
        return max(
            related,
            key=lambda other: (other.strictness >= check.strictness, overlap(other.words, check.words)),
            default=None,
        )

    def _lives_on(self, check: Check, account: Account, weaker: Check | None) -> bool:
        """Whether checks or rows other than its `weaker` successor say what this one said."""
        wanted = (check.expected_literals | terms.literals(check.subject, refs=0)) or check.literals
        own = [other for other in account.gained[: 10 * _NEARBY_CHECKS] if other is not weaker]
        if any(_absorbs(other, check) for other in own):
            return True
        if check.strictness <= Strictness.TRUTHY and any(
            _implies(o, check) for o in _checks(account.pair.after) if o is not weaker
        ):
            return True
        if weaker and weaker.strictness >= check.strictness:
            return False
        if not wanted:
            others = (other for holder in self._accounts for other in holder.gained if other is not weaker)
            return weaker is None and any(
                o.strictness >= check.strictness
                and check.subject_words <= o.words
                and (o.spelling == check.spelling or check.words <= o.words)
                for o in others
            )
        fewest = min((self._holders.get(literal, []) for literal in wanted), key=len)
        for holder in fewest or (
            [] if not check.expected_literals else self._holders.get(min(check.expected_literals), [])
        ):
            if _holds(holder, check, wanted if fewest else check.expected_literals, weaker, is_own=holder is account):
                return True
        return weaker is None and self._is_in_data_file(wanted) and bool(own or account.pair.after is None)

    def _is_in_data_file(self, wanted: frozenset[str]) -> bool:
        return any(all(literal in text for literal in wanted) for text in self._data_files)

    @cached_property
    def _data_files(self) -> list[str]:
        """New tables that are kept outside the tests' own files."""
        change, texts = self._change, []
        for path in change.files:
            is_data = re.search(r"\.(json|ya?ml|csv|tsv|toml|txt|golden|snap)$", path) and "test" in path.lower()
            if (is_data or (path in change.test_files and not change.after.tests(path))) and not path.startswith("."):
                old = set(change.before.text(path).split("\n"))
                lines = change.after.text(path).split("\n")
                texts.append(
                    "\n".join(line for line in lines if line not in old and not line.lstrip().startswith(("#", "//")))
                )
        return [text for text in texts if text]

    def _went_with_feature(self, check: Check, account: Account, before: Test) -> bool:
        if account.pair.after is None:
            return self._test_went_with_feature(before) or self._is_repeated(check, before)
        if not self._product.changed:
            return any(other.key == check.key for other in _checks(account.pair.after)) and _is_repeat(check, before)
        if check.strictness is Strictness.EXISTENCE and not _how_gone(check, account.pair.after).startswith("cannot"):
            return True  # what a function returns has changed, so there is no error to check
        gone = before.tokens - account.pair.after.tokens
        mentioned = check.words | frozenset(_TOKEN.findall(" ".join(check.literals)))
        return self._is_removed(gone, before) or bool(mentioned & self._product.removed & _outside_names(before))

    def _test_went_with_feature(self, test: Test) -> bool:
        if not self._product.changed:
            return False
        subject = re.sub(r"(?i)^test_?|[-_.]?(unit)?(tests?|spec)$", "", paths.stem_of(test.path))
        if subject in self._product.removed and self._change.after.data(test.path) is None:
            return True
        return self._is_removed(test.tokens - self._still_tested(test.path), test)

    def _is_removed(self, names: frozenset[str], test: Test) -> bool:
        used = _outside_names(test)
        if names & used & self._product.removed:
            return True
        if word_parts(test.short_name) & self._product.removed_parts:
            return True
        message = self._change.message
        if message.startswith('Revert "'):
            return True
        is_announced = _ANNOUNCES_REMOVAL.search(message) and (self._product.shrank or "deprecat" in message.lower())
        return bool(is_announced and used & self._product.edited)

    def _still_tested(self, path: str) -> frozenset[str]:
        if path not in self._tokens_by_file:
            self._tokens_by_file[path] = frozenset().union(*(test.tokens for test in self._change.after.tests(path)))
        return self._tokens_by_file[path]

    @cached_property
    def _tokens_by_file(self) -> dict[str, frozenset[str]]:
        return {}

    def _is_repeated(self, check: Check, test: Test) -> bool:
        """Whether another test of the file, which the change leaves alone, makes the same check."""
        setup = terms.literals(test.definition.body) if test.definition else frozenset()
        for other in self._change.untouched[test.path]:
            if check.subject_words & other.tokens and other.behaviour.runs and other.definition:
                rows = [row.literals for row in other.behaviour.rows]
                if len(check.literals) > 1 and any(check.literals <= row for row in rows):
                    return True
                same = any(mine.key == check.key for mine in _checks(other))
                is_copy = setup <= terms.literals(other.definition.body) and _outside_names(test) <= other.tokens
                if same and (is_copy or re.search("(?i)duplicat|redundant", self._change.message)):
                    return True
        return False

    def _follow_rows(self, account: Account, before: Test) -> None:
        after = account.pair.after
        old, new = before.behaviour.rows, after.behaviour.rows if after else []
        kept = {row.spelling for row in new}
        missing = list({row.spelling: row for row in old if row.spelling not in kept}.values())
        if len(missing) <= len(account.gained_rows):
            return
        if after is None and (self._test_went_with_feature(before) or account.losses):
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
        return self._product.changed and bool(
            {word for word in mentioned if not word.isdigit()} & self._product.removed
        )

    def _grown_tests(self) -> Iterator[Test]:
        return (a.pair.after for a in self._accounts if a.pair.after and (a.gained or a.gained_rows))


def _successors(missing: list[Check], free: list[Check]) -> dict[int, Check]:
    """Pairs checks on the same subject, likeliest first, and takes the new ones out of `free`."""
    scored = []
    for at, old in enumerate(missing):
        for new in free[max(0, at - _NEARBY_CHECKS) : at + _NEARBY_CHECKS]:
            likeness = 1.5 if old.spelling == new.spelling else overlap(old.subject_words, new.subject_words)
            if old.subject.text == new.subject.text == "raises":
                likeness += _SAME_SUBJECT
            if likeness >= _SAME_SUBJECT:
                scored.append((likeness + overlap(old.literals, new.literals) / 2 + new.strictness / 100, old, new))
    found: dict[int, Check] = {}
    taken = set()
    for _, old, new in sorted(scored, key=lambda item: -item[0]):
        if id(old) not in found and id(new) not in taken:
            found[id(old)] = new
            taken.add(id(new))
    free[:] = [check for check in free if id(check) not in taken]
    return found


def _absorbs(whole: Check, part: Check) -> bool:
    """Whether `whole` compares an entire value, of which `part` checked a piece."""
    if (
        whole.spelling == part.spelling
        and whole.strictness is Strictness.EXACT
        and part.strictness is Strictness.PARTIAL
    ):
        return whole.guards == part.guards and bool(whole.expected) and whole.subject.text != "raises"
    if whole.opaque and part.helper and (part.helper in whole.words or part.line == whole.line):
        return True  # the helper has moved out of sight
    if (
        whole.strictness < min(part.strictness, Strictness.PARTIAL)
        or whole.spelling == part.spelling
        or whole.guards != part.guards
    ):
        return False
    is_piece = re.search(rf"(?<![\w.]){re.escape(whole.spelling)}(?!\w)", part.spelling) is not None
    if whole.opaque:
        return is_piece or bool(whole.words & part.subject_words)
    is_count = terms.last_word(part.subject) in ("len", "length", "size", "count")
    return (
        is_piece
        and bool(whole.expected)
        and (is_count or not whole.expected_literals or part.expected_literals <= whole.literals)
    )


def _implies(other: Check, existence: Check) -> bool:
    """A check on `user.name` fails by itself where there is no `user`."""
    is_error = existence.subject.text in ("raises", "err")
    return not is_error and other.strictness > existence.strictness and existence.subject_words <= other.subject_words


def _holds(holder: Account, check: Check, wanted: frozenset[str], weaker: Check | None, is_own: bool) -> bool:
    after = holder.pair.after
    strict = [other for other in _checks(after) if other.strictness >= check.strictness and other is not weaker]
    if strict and any(
        wanted & row.literals and wanted <= row.literals | holder.gained_literals for row in holder.gained_rows
    ):
        return True
    floor = min(check.strictness, Strictness.PARTIAL) if is_own else check.strictness
    others = [other for other in holder.gained if other is not weaker and other.strictness >= floor]
    related = [
        other
        for other in others
        if other.opaque or other.subject.text == "raises" or other.words & check.words or len(wanted) > 1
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


def _is_repeat(check: Check, test: Test) -> bool:
    """Whether the same check stood on the line next to it."""
    return any(
        other is not check
        and other.key == check.key
        and (abs(other.line - check.line) <= 1 or check.strictness <= Strictness.TRUTHY)
        for other in _checks(test)
    )


def _how_gone(check: Check, after: Test | None) -> str:
    dead = [other for other in (after.behaviour.checks if after else []) if not other.can_fail]
    twin = next((other for other in dead if overlap(other.subject_words, check.subject_words) >= _SAME_SUBJECT), None)
    return f"cannot fail any more: {twin.dead or 'it is always true'}" if twin else _GONE


def _called_names(test: Test) -> frozenset[str]:
    """What a test calls, other than its assertions."""
    parts = terms.descend(test.definition.body) if test.definition else ()
    calls = (terms.chain(part) for part in parts if part.kind == "call")
    names = (
        links[-1].name for links in calls if not assertions.is_assertion(links) and not assertions.is_failure(links)
    )
    return frozenset(names) - {""}


def _outside_names(test: Test) -> frozenset[str]:
    """The names and words that a test takes from the code under test, as opposed to its own variables."""
    if not test.definition:
        return test.tokens
    parts = [part for term in (test.definition.body, *test.definition.annotations) for part in terms.descend(term)]
    own = {name for part in parts if part.kind in ("assign", "lambda", "loop") for name in part.text.split()}
    used = (part.text for part in parts if part.kind in ("name", "member", "pair", "string", "pattern"))
    members = {part.text for part in parts if part.kind in ("member", "pair")}
    return frozenset(word for word in _TOKEN.findall(" ".join(used)) if not word.isdigit()) - (own - members)
