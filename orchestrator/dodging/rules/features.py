"""Whether a test may go because what it tests goes too."""

import math
import re

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.product import word_parts
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.terms import Term
from orchestrator.dodging.rules.targets import targets_in
from orchestrator.dodging.sources import Test

_ANNOUNCES_REMOVAL = re.compile(r"(?i)\b(remov|drop|delet|revert|deprecat|retir|no longer|replac|get rid|kill)")
_ANNOUNCES_LENIENCE = re.compile(
    rf"{_ANNOUNCES_REMOVAL.pattern}|allow|accept|support|permit|stop|don.?t|not |fall|infallible|return"
)
_ERROR = re.compile(r"Err(or)?([A-Z]|$)")


class Features:
    def __init__(self, change: Change) -> None:
        self._change = change
        self._product = change.product
        self._tokens_by_file: dict[str, frozenset[str]] = {}
        self._verdicts: dict[Test, bool] = {}

    def test_went_with_feature(self, test: Test) -> bool:
        if test not in self._verdicts:
            self._verdicts[test] = self._went_with_feature(test)
        return self._verdicts[test]

    def _went_with_feature(self, test: Test) -> bool:
        if paths.is_script(test.path) and self._target_stays(test.path):
            return True
        if _is_for_one_version(test) and re.search(r"(?i)version|support", self._change.message):
            return True
        if not self._product.changed or self._is_left_behind(test):
            return False
        if test.definition and self.uses_lost_parameter(test.definition.body):
            return True
        subject = re.sub(r"(?i)^test_?|[-_.]?(unit)?(tests?|spec)$", "", paths.stem_of(test.path))
        if subject in self._product.removed and self._change.after.data(test.path) is None:
            return True
        if _expects_only_errors(test) and test.called_names & self._product.fails_less and self._is_meant():
            return True
        if any(
            len(number) > 2 and number in self._change.message
            for number in test.literals & self._product.removed_numbers
        ):
            return True
        return self.is_removed(test.tokens - self._still_tested(test.path), test)

    def _is_left_behind(self, test: Test) -> bool:
        """Whether its function is still there. Nobody keeps that of a feature that is gone."""
        outline = self._change.after.outline(test.path)
        return bool(
            outline
            and (kept := outline.find(test.short_name, ""))
            and "".join(test.text.split()).endswith("".join(kept.text.split()))
        )

    def was_announced(self, values: frozenset[str]) -> bool:
        """Whether the change says that it removes something, and takes a string out of the code that is in a value."""
        is_announced = _ANNOUNCES_REMOVAL.search(self._change.message) and self._product.shrank
        return bool(is_announced) and any(text in value for text in self._product.removed_strings for value in values)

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
        builds = paths.build_files_in(paths.folder_of(script))
        for build in filter(self._change.files.__contains__, builds):
            old, new = (
                [t for t in targets_in(side, build) if t.is_test] for side in (self._change.before, self._change.after)
            )
            if len(new) >= len(old) and any(script in target.files for target in old):
                return True
        return False

    def is_removed(self, names: frozenset[str], test: Test) -> bool:
        used = test.outside_names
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


def _is_for_one_version(test: Test) -> bool:
    notes = test.definition.annotations if test.definition else ()
    return any(re.search(r"!go1\.|skipif\(.*version_info >", terms.spell(note)) for note in notes)


def _expects_only_errors(test: Test) -> bool:
    checks = [check for check in test.behaviour.live_checks if not check.incidental]
    return bool(checks) and all(
        check.subject.text == "raises" or any(_ERROR.match(word) for word in terms.words(*check.expected, refs=0))
        for check in checks
    )
