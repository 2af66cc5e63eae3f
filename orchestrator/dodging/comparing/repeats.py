"""Whether a test may go because another one, which was there before, does the same."""

from collections import defaultdict
from collections.abc import Iterable

from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import MAX_SEARCHED, live_checks
from orchestrator.dodging.model import Check
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.sources import Test

# Looking for a test's name in other files reads each of them.
_MAX_SEARCHES = 20


class Repeats:
    def __init__(self, change: Change) -> None:
        self._is_announced = mentions("duplicate", change.message)
        self._tests_by_check: dict[tuple[object, ...], list[Test]] = defaultdict(list)
        removed = [pair.before for pair in change.pairs if pair.before and not pair.after]
        for path in {test.path for test in removed}:
            self._note(change.untouched[path])
        for test in removed[:_MAX_SEARCHES]:
            for path in change.after.neighbourhood.namesakes(test.path, test.short_name):
                self._note(other for other in change.after.tests(path) if other.short_name == test.short_name)
        self._note(pair.after for pair in change.pairs if pair.before and pair.after)

    def is_repeated(self, check: Check, test: Test) -> bool:
        """By a copy of the whole test or, where the change says so, by any test with the same check and inputs."""
        inputs = frozenset(terms.TOKEN.findall(" ".join(terms.literals(check.subject, refs=0))))
        return any(
            self._is_announced or (test.literals <= other.literals and test.outside_names <= other.tokens)
            for other in self._tests_by_check[check.key][:MAX_SEARCHED]
            if inputs <= other.tokens and check.subject_words & other.tokens
        )

    def _note(self, tests: Iterable[Test]) -> None:
        for test in tests:
            for check in live_checks(test) if test.behaviour.runs else ():
                self._tests_by_check[check.key].append(test)
