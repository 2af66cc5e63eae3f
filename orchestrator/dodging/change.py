"""A change, with each test before it matched to the same test after it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from orchestrator.dodging import paths
from orchestrator.dodging.product import Product
from orchestrator.dodging.reading.outline import DEFAULT_EXPORT, Definition, Outline
from orchestrator.dodging.reading.terms import last_word, spell
from orchestrator.dodging.snapshots import Snapshot
from orchestrator.dodging.sources import Parsed, Sources, Test

_ALIKE = 0.55
# Past this many comparisons, renamed tests are matched only where their bodies are equal.
_MAX_COMPARISONS = 250_000
# A changed helper that weakens its callers shows in the first few of them.
_MAX_USERS = 10
_MAX_CALLERS = 3
_EVERY_TEST = "*"
_TEARS_DOWN = re.compile(r"(?i)tear_?down|\bafter(each|method|test)?\b|\bfixture\b")


@dataclass(eq=False)
class Pair:
    """A test that is new, gone, or changed."""

    before: Test | None
    after: Test | None


class Change:
    def __init__(self, before: Snapshot, after: Snapshot, files: Sequence[str], message: str, parsed: Parsed) -> None:
        self.files = files
        self.message = message
        self.before = Sources(before, parsed, files)
        self.after = Sources(after, parsed, files)
        self.untouched: dict[str, list[Test]] = defaultdict(list)
        """The tests of each changed file that are as they were. Filled by `pairs`."""

    @cached_property
    def test_files(self) -> list[str]:
        return [path for path in self.files if self.before.holds_tests(path) or self.after.holds_tests(path)]

    @cached_property
    def deleted(self) -> frozenset[str]:
        return frozenset(path for path in self.files if self.after.data(path) is None)

    @cached_property
    def other_new_files(self) -> list[str]:
        others = sorted(set(self.files) - set(self.test_files))
        return [path for path in others if self.before.data(path) is None]

    @cached_property
    def product(self) -> Product:
        return Product(self.before, self.after, [path for path in self.files if path not in self._checkers])

    @cached_property
    def pairs(self) -> list[Pair]:
        old: list[Test] = []
        new: list[Test] = []
        pairs: list[Pair] = []
        affected = {path: self._affected(path) for path in self.test_files} | self._checkers
        elsewhere: dict[str, set[str]] = defaultdict(set)
        for path in affected:
            helpers = self._changed_helpers(path, affected[path])
            pairs += helpers
            judged = {pair.after.short_name for pair in helpers if pair.after and not _is_fixture(pair.after)}
            for user, names in self._users(path, affected[path] - judged):
                elsewhere[user] |= names
        for path in dict.fromkeys([*self.test_files, *elsewhere]):
            before, after = self.before.tests(path), self.after.tests(path)
            if path in self.after.unparsed and not self.after.outline(path):
                continue
            old += before
            new += after
            elsewhere[path] = _with_users(elsewhere[path], self.after.outline(path))
        samples = Counter[tuple[str, str]]()
        for before_test, after_test in self._match(old, new):
            path = after_test.path
            names = affected.get(path, set()) | _not_yet_sampled(elsewhere[path], after_test, samples)
            if _is_untouched(before_test, after_test, names):
                self.untouched[after_test.path].append(after_test)
            else:
                pairs.append(Pair(before_test, after_test))
        pairs += [Pair(test, None) for test in old if not self._is_lost_in_errors(test)]
        pairs += [Pair(None, test) for test in new]
        return [
            pair for pair in pairs if not any(test.behaviour.unreadable for test in (pair.before, pair.after) if test)
        ]

    def _affected(self, path: str) -> set[str]:
        return _affected_names(self.before.outline(path), self.after.outline(path))

    @cached_property
    def _checkers(self) -> dict[str, set[str]]:
        """The changed helpers that tests import from among the code under test, by file."""
        around = self.before.neighbourhood
        files = filter(around.checkers, sorted(set(self.files) - set(self.test_files)))
        changed = ((path, self._affected(path) & around.checkers(path)) for path in files)
        return {path: names for path, names in changed if names and around.serves_only_tests(path, names)}

    def _changed_helpers(self, path: str, names: set[str]) -> list[Pair]:
        """Matchers, teardowns, and the checking functions of a file with no tests. Each is judged once."""
        if self.before.tests(path) or self.after.tests(path):
            outline = self.after.outline(path)
            names = {name for name in names if outline and (found := outline.find(name, "")) and _stands_alone(found)}
        if not names:
            return []
        fresh = self.after.helpers(path)
        shared = _match_by(lambda test: (test.name, _arity(test)), self.before.helpers(path), fresh)
        return [Pair(None, new) for new in fresh if _follows_every_test(new) and _is_for_checking(new)] + [
            Pair(a, b)
            for a, b in shared
            if b.short_name in names
            and _is_for_checking(a)
            and (_is_fixture(a) or _returns_value(a) >= _returns_value(b))
        ]

    def _users(self, path: str, names: set[str], hops: int = 2) -> Iterator[tuple[str, set[str]]]:
        """The other test files that use these names of a file, at first hand or through a file of helpers."""
        is_shared = (
            path.endswith("_test.go") or not paths.is_test_code(path.rpartition("/")[2]) or not self.after.tests(path)
        )
        if names and is_shared:
            names = {_EVERY_TEST} if DEFAULT_EXPORT in names else names
            users = self.after.neighbourhood.users_of(path, set() if _EVERY_TEST in names else names)
            for user in islice(users, _MAX_USERS):
                yield user, names
                if hops > 1 and not self.after.tests(user):
                    yield from self._users(user, _with_users(names, self.after.outline(user)) - names, hops - 1)

    def _match(self, old: list[Test], new: list[Test]) -> list[tuple[Test, Test]]:
        """Takes the matched tests out of both lists."""
        matched = _match_by(lambda test: (test.path, test.name, test.text), old, new)
        matched += _match_by(lambda test: (test.path, test.short_name, test.text), old, new)
        matched += _match_by(lambda test: (test.path, test.name), old, new)
        matched += _match_by(lambda test: (test.short_name, test.tokens), old, new)
        matched += _match_by(lambda test: test.tokens, old, new)
        matched += _match_by(lambda test: test.name, old, new)
        if len(old) * len(new) <= _MAX_COMPARISONS:
            scored = [(score, a, b) for a in old for b in new if (score := _likeness(a, b)) >= _ALIKE]
            for _, a, b in sorted(scored, key=lambda item: -item[0]):
                if a in old and b in new:
                    matched.append((a, b))
                    old.remove(a)
                    new.remove(b)
        return matched

    def _is_lost_in_errors(self, test: Test) -> bool:
        """Whether the test is still there, in a part of its file that cannot be parsed."""
        outline = self.after.outline(test.path) if test.path in self.after.unread else None
        mention = rf"(?m)^(?!\s*(//|#))[^\n]*{re.escape(test.short_name)}\b"
        return bool(outline and outline.root.has_error and re.search(mention, self.after.text(test.path)))


def _stands_alone(function: Definition) -> bool:
    """Whether the framework calls it, so that its checks are in no test's body."""
    roles = " ".join([function.name, *(last_word(note) for note in function.annotations)])
    return function.is_matcher or _TEARS_DOWN.search(roles) is not None


def _arity(test: Test) -> int:
    return len(test.definition.parameters or ()) if test.definition else 0


def _match_by(key: Callable[[Test], Hashable], old: list[Test], new: list[Test]) -> list[tuple[Test, Test]]:
    waiting = defaultdict(list)
    for test in reversed(new if old else []):
        waiting[key(test)].append(test)
    matched = [(test, waiting[key(test)].pop()) for test in old if waiting.get(key(test))] if new else []
    taken = {test for pair in matched for test in pair}
    old[:], new[:] = ([test for test in tests if test not in taken] for tests in (old, new))
    return matched


def overlap(a: frozenset[str], b: frozenset[str]) -> float:
    return len(a & b) / (len(a | b) or 1)


def _likeness(a: Test, b: Test) -> float:
    def plain(test: Test) -> str:
        return re.sub(r"^test|[\W_]", "", test.short_name.lower())

    return overlap(a.tokens, b.tokens) + 0.4 * (plain(a) == plain(b)) + 0.05 * (a.path == b.path)


def _is_for_checking(helper: Test) -> bool:
    """A method that builds something only checks its own footing."""
    is_builder = re.match(r"[^{]*\bself\b[^{]*-> ", helper.text) is not None
    return not is_builder and bool(helper.behaviour.live_checks)


def _follows_every_test(helper: Test) -> bool:
    if _is_fixture(helper):
        return "autouse=True" in helper.text
    return helper.definition is not None and _stands_alone(helper.definition) and not helper.definition.is_matcher


def _is_fixture(helper: Test) -> bool:
    return helper.definition is not None and "fixture" in map(last_word, helper.definition.annotations)


def _returns_value(helper: Test) -> bool:
    return re.search(r"\breturn +[^\s;}]|-> bool", helper.text) is not None


def _affected_names(before: Outline | None, after: Outline | None) -> set[str]:
    """The helpers and constants that changed, and those that use them."""
    if not after:
        return set()
    if not before:
        return {_EVERY_TEST} if after.hooks and not after.tests else set()

    def texts(outline: Outline, name: str) -> list[str]:
        return [found.text for found in outline.definitions.get(name, ())]

    names = {name for name in {*before.definitions, *after.definitions} if texts(before, name) != texts(after, name)}
    if [hook.text for hook in before.hooks] != [hook.text for hook in after.hooks]:
        names.add(_EVERY_TEST)
    return _with_users(names, after)


def _with_users(names: set[str], outline: Outline | None) -> set[str]:
    fresh = names
    while fresh and outline:
        users = (name for name, named in outline.definitions.items() if any(found.words & fresh for found in named))
        fresh = set(users) - names
        names = names | fresh
    return names


def _not_yet_sampled(names: set[str], test: Test, samples: Counter[tuple[str, str]]) -> set[str]:
    """Those of a test's changed helpers that few tests of its file have been read for."""
    used = {name for name in names if name == _EVERY_TEST or (test.definition and name in test.definition.words)}
    samples.update((test.path, name) for name in used)
    return {name for name in used if samples[test.path, name] <= _MAX_CALLERS}


def _is_untouched(before: Test, after: Test, affected: set[str]) -> bool:
    if before.path != after.path or before.text != after.text or _EVERY_TEST in affected:
        return False
    if not before.definition or not after.definition:
        return True
    notes = [[test.suite, *map(spell, test.annotations)] for test in (before.definition, after.definition)]
    return notes[0] == notes[1] and not (affected and after.definition.words & affected)


def touches_tests(change: Change) -> bool:
    return bool(change.test_files) or any(map(paths.is_test_code, change.files))
