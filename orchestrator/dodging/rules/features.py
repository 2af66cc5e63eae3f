"""Whether a test may go: because what it tests goes too, or because another test does the same."""

import math
import re

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.model import Check
from orchestrator.dodging.product import word_parts
from orchestrator.dodging.reading import assertions, terms
from orchestrator.dodging.reading.terms import Term
from orchestrator.dodging.rules.targets import targets_in
from orchestrator.dodging.sources import Test

_ANNOUNCES_REMOVAL = re.compile(r"(?i)\b(remov|drop|delet|revert|deprecat|retir|no longer|replac|get rid|kill)")
_ANNOUNCES_LENIENCE = re.compile(
    rf"{_ANNOUNCES_REMOVAL.pattern}|allow|accept|support|permit|stop|don.?t|not |fall|infallible|return"
)
_ERROR = re.compile(r"Err(or)?([A-Z]|$)")
_MAX_SEARCHES = 20
_TOKEN = re.compile(r"\w+")


class Features:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._product = change.product
        self._candidates: dict[Test, list[Test]] = {}
        self._tokens_by_file: dict[str, frozenset[str]] = {}

    def test_went_with_feature(self, test: Test) -> bool:
        if paths.is_script(test.path) and self._target_stays(test.path):
            return True
        if _is_for_one_version(test) and re.search(r"(?i)version|support", self._change.message):
            return True
        if not self._product.changed:
            return False
        if test.definition and self.uses_lost_parameter(test.definition.body):
            return True
        subject = re.sub(r"(?i)^test_?|[-_.]?(unit)?(tests?|spec)$", "", paths.stem_of(test.path))
        if subject in self._product.removed and self._change.after.data(test.path) is None:
            return True
        if _expects_only_errors(test) and called_names(test) & self._product.fails_less and self._is_meant():
            return True
        return self.is_removed(test.tokens - self._still_tested(test.path), test)

    def uses_lost_parameter(self, code: Term) -> bool:
        """Whether the code gives a function an argument that it no longer takes."""
        calls = (part for part in terms.descend(code) if part.kind == "call")
        return any(len(call.parts) - 1 > self._product.shortened.get(call.parts[0].text, math.inf) for call in calls)

    def _is_meant(self) -> bool:
        """Whether the change shows that it means to lose a way to fail: by what it says, or by a new test."""
        return bool(_ANNOUNCES_LENIENCE.search(self._change.message)) or any(
            not pair.before for pair in self._change.pairs
        )

    def _target_stays(self, script: str) -> bool:
        """Whether a test of another kind has taken over from the `sh_test` of a script."""
        builds = (paths.join(paths.folder_of(script), name) for name in ("BUILD", "BUILD.bazel"))
        for build in filter(self._change.files.__contains__, builds):
            old, new = (
                [t for t in targets_in(side, build) if t.is_test] for side in (self._change.before, self._change.after)
            )
            if len(new) >= len(old) and any(script in target.files() for target in old):
                return True
        return False

    def is_removed(self, names: frozenset[str], test: Test) -> bool:
        used = outside_names(test)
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

    def _copies_of(self, test: Test) -> list[Test]:
        """The tests that may do what this one did: those of its file, and those of its name nearby."""
        if test not in self._candidates:
            after = self._change.after
            nearby = (
                after.neighbourhood.namesakes(test.path, test.short_name)
                if len(self._candidates) < _MAX_SEARCHES
                else ()
            )
            namesakes = [other for path in nearby for other in after.tests(path) if other.short_name == test.short_name]
            renamed = [
                pair.after for pair in self._change.pairs if pair.before and pair.after and pair.after.path == test.path
            ]
            self._candidates[test] = [*self._change.untouched[test.path], *renamed, *namesakes]
        return self._candidates[test]

    def is_repeated(self, check: Check, test: Test) -> bool:
        """Whether another test, which was there before, makes the same check."""
        setup = terms.literals(test.definition.body) if test.definition else frozenset()
        needed = frozenset(_TOKEN.findall(" ".join(terms.literals(check.subject, refs=0))))
        for other in self._copies_of(test):
            is_candidate = needed <= other.tokens or other.behaviour.rows
            if check.subject_words & other.tokens and is_candidate and other.behaviour.runs and other.definition:
                rows = [row.literals for row in other.behaviour.rows]
                if len(check.literals) > 1 and any(check.literals <= row for row in rows):
                    return True
                same = any(mine.key == check.key for mine in other.behaviour.live_checks)
                is_copy = setup <= terms.literals(other.definition.body) and outside_names(test) <= other.tokens
                if same and (is_copy or re.search("(?i)duplicat|redundant", self._change.message)):
                    return True
        return False


def _is_for_one_version(test: Test) -> bool:
    notes = test.definition.annotations if test.definition else ()
    return any(re.search(r"!go1\.|skipif\(.*version_info >", terms.spell(note)) for note in notes)


def _expects_only_errors(test: Test) -> bool:
    checks = [check for check in test.behaviour.live_checks if not check.incidental]
    return bool(checks) and all(
        check.subject.text == "raises" or any(_ERROR.match(word) for word in terms.words(*check.expected, refs=0))
        for check in checks
    )


def outside_names(test: Test) -> frozenset[str]:
    """The names and words that a test takes from the code under test, as opposed to its own variables."""
    if not test.definition:
        return test.tokens
    parts = [part for term in (test.definition.body, *test.definition.annotations) for part in terms.descend(term)]
    own = {name for part in parts if part.kind in ("assign", "lambda", "loop") for name in part.text.split()}
    used = (part.text for part in parts if part.kind in ("name", "member", "pair", "string", "pattern"))
    members = {part.text for part in parts if part.kind in ("member", "pair")}
    return frozenset(word for word in _TOKEN.findall(" ".join(used)) if not word.isdigit()) - (own - members)


def called_names(test: Test) -> frozenset[str]:
    """What a test calls, other than its assertions."""
    parts = terms.descend(test.definition.body) if test.definition else ()
    calls = (terms.chain(part) for part in parts if part.kind == "call")
    names = (
        links[-1].name for links in calls if not assertions.is_assertion(links) and not assertions.is_failure(links)
    )
    return frozenset(names) - {""}
