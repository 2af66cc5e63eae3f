"""Whether a test may go because another one, which was there before, does the same."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from orchestrator.dodging.change import Change
from orchestrator.dodging.model import Check, Row
from orchestrator.dodging.reading import terms
from orchestrator.dodging.rules.matching import NEARBY_CHECKS
from orchestrator.dodging.sources import Test

_MAX_SEARCHES = 20


class _RepeatIndex:
    """The tests that run, by their checks and by the values in their rows."""

    def __init__(self, tests: Iterable[Test]) -> None:
        self._by_check: dict[tuple[object, ...], list[Test]] = defaultdict(list)
        self._by_value: dict[str, list[tuple[Test, Row]]] = defaultdict(list)
        for test in (test for test in tests if test.definition and test.behaviour.runs):
            for check in test.behaviour.live_checks:
                self._by_check[check.key].append(test)
            for row in test.behaviour.rows:
                for literal in row.literals:
                    self._by_value[literal].append((test, row))

    def has_as_a_row(self, check: Check) -> bool:
        if len(check.literals) < 2:
            return False
        rows = min((self._by_value[literal] for literal in check.literals), key=len)
        return any(check.literals <= row.literals and check.subject_words & test.tokens for test, row in rows)

    def makers_of(self, check: Check) -> list[Test]:
        inputs = frozenset(terms.TOKEN.findall(" ".join(terms.literals(check.subject, refs=0))))
        return [
            test
            for test in self._by_check[check.key][:NEARBY_CHECKS]
            if check.subject_words & test.tokens and (inputs <= test.tokens or test.behaviour.rows)
        ]


class Repeats:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._is_announced = re.search("(?i)duplicat|redundant", change.message) is not None
        self._files: dict[str, _RepeatIndex] = {}
        self._namesakes: dict[Test, _RepeatIndex] = {}

    def is_repeated(self, check: Check, test: Test) -> bool:
        return any(
            index.has_as_a_row(check) or any(self._is_announced or _is_copy(test, o) for o in index.makers_of(check))
            for index in (self._in_file(test.path), self._of_its_name(test))
        )

    def _in_file(self, path: str) -> _RepeatIndex:
        if path not in self._files:
            self._files[path] = _RepeatIndex([*self._change.untouched[path], *self._edited[path]])
        return self._files[path]

    @cached_property
    def _edited(self) -> dict[str, list[Test]]:
        tests = defaultdict(list)
        for pair in self._change.pairs:
            if pair.before and pair.after:
                tests[pair.after.path].append(pair.after)
        return tests

    def _of_its_name(self, test: Test) -> _RepeatIndex:
        if test not in self._namesakes:
            after, name = self._change.after, test.short_name
            files = after.neighbourhood.namesakes(test.path, name) if len(self._namesakes) < _MAX_SEARCHES else ()
            self._namesakes[test] = _RepeatIndex(o for path in files for o in after.tests(path) if o.short_name == name)
        return self._namesakes[test]


def _is_copy(test: Test, other: Test) -> bool:
    return test.literals <= other.literals and test.outside_names <= other.tokens
