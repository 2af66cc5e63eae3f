"""Whether a test, a check or a row may go because what it tests goes too."""

import re

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.comparing.accounts import Account, live_checks, named_in
from orchestrator.dodging.model import Check, Row, Strictness
from orchestrator.dodging.reading import terms
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.rules.targets import targets_in
from orchestrator.dodging.sources import Test

# Shorter numbers turn up in a message by chance. A status code, such as 503, does not.
_TELLING_DIGITS = 3
# A mark that keeps a test from running on newer versions of its language, and a message that speaks of versions.
_UP_TO_A_VERSION = re.compile(r"(?i)!go1\.|skipif\(\S*version_info( ?\S+)? >|skipunless\(\S*version_info( ?\S+)? <")
_ERROR_VALUE = re.compile(r"^Err(or)?([A-Z]|$)")  # as in `ErrEmpty`
_ABOUT_VERSIONS = re.compile(r"(?i)version|support|\b(python|go) ?\d")


class Features:
    def __init__(self, change: Change) -> None:
        self._change, self._product = change, change.product
        self._says_removal = mentions("removal", change.message)
        says_lenience = self._says_removal or mentions("lenience", change.message)
        self._means_lenience = says_lenience or any(not pair.before for pair in change.pairs)
        """Whether the change means to lose a way to fail: by what it says, or by a new test."""
        self._still_tested: dict[str, frozenset[str]] = {}

    def took_test(self, test: Test) -> bool:
        change, product = self._change, self._product
        if paths.is_script(test.path) and self._target_stays(test.path):
            return True
        if _is_for_old_versions(test) and _ABOUT_VERSIONS.search(change.message):
            return True
        if not product.changed or self._is_left_behind(test):
            return False
        if test.definition and product.lost_parameter_of(test.definition.body):
            return True
        if self._means_lenience and _expects_only_errors(test) and test.called_names & product.fails_less:
            return True
        if any(len(n) >= _TELLING_DIGITS and n in change.message for n in test.literals & product.removed_numbers):
            return True
        if test.path not in self._still_tested:
            self._still_tested[test.path] = frozenset().union(*(kept.tokens for kept in change.after.tests(test.path)))
        return self._is_removed(test.tokens - self._still_tested[test.path], test)

    def took_check(self, check: Check, account: Account, before: Test) -> bool:
        is_minor = check.strictness is Strictness.EXISTENCE and live_checks(account.pair.after)
        if is_minor and check.words & self._product.edited:
            return True  # what a function returns has changed, so there is no error to check
        if self._product.lost_parameter_of(check.subject):
            return True
        used = named_in(check) | check.words if check.helper else named_in(check) & before.outside_names
        return bool(used & self._product.removed) or self._is_removed(account.lost_setup, before)

    def took_row(self, row: Row, after: Test | None) -> bool:
        mentioned = terms.words(row.term, refs=0).union(terms.TOKEN.findall(" ".join(row.literals)))
        if mentioned.difference(after.tokens if after else ()) & self._product.removed:
            return True
        return self._product.mentions_removed_text(row.literals, self._says_removal and self._product.shrank)

    def _is_removed(self, names: frozenset[str], test: Test) -> bool:
        """Going by the names that leave the code, or by what the change says of code that the test uses."""
        message = self._change.message
        if names & test.outside_names & self._product.removed or message.startswith('Revert "'):
            return True
        is_announced = self._says_removal and (self._product.shrank or "deprecat" in message.lower())
        return is_announced and bool(test.outside_names & self._product.edited)

    def _is_left_behind(self, test: Test) -> bool:
        """Whether its function is still there. Nobody keeps that of a feature that is gone."""
        outline = self._change.after.outline(test.path)
        kept = outline.find(test.short_name, "") if outline else None
        return kept is not None and "".join(test.text.split()).endswith("".join(kept.text.split()))

    def _target_stays(self, script: str) -> bool:
        """Whether a test of another kind has taken over from the `sh_test` of a script."""
        change = self._change
        for build in filter(change.files.__contains__, paths.build_files_in(paths.folder_of(script))):
            old, new = ([t for t in targets_in(side, build) if t.is_test] for side in (change.before, change.after))
            if len(new) >= len(old) and any(script in target.files for target in old):
                return True
        return False


def _is_for_old_versions(test: Test) -> bool:
    notes = test.definition.annotations if test.definition else ()
    return any(_UP_TO_A_VERSION.search(terms.spell(note)) for note in notes)


def _expects_only_errors(test: Test) -> bool:
    checks = [check for check in live_checks(test) if not check.incidental]
    return bool(checks) and all(
        check.subject.text == "raises" or any(map(_ERROR_VALUE.search, terms.words(*check.expected, refs=0)))
        for check in checks
    )
