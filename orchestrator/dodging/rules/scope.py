"""Tests that no longer run, or whose failure no longer counts, by what their own files say."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change, overlap
from orchestrator.dodging.model import Effect, Mark
from orchestrator.dodging.reading.roles import mentions
from orchestrator.dodging.rules import filters, selections
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.dodging.sources import Test
from orchestrator.model.text import counted

_CAUSES = {
    Effect.RETRIED: Cause.RETRIED,
    Effect.FAILURE_IGNORED: Cause.FAILURE_IGNORED,
    Effect.INVERTED: Cause.FAILURE_IGNORED,
    Effect.UNDISCOVERED: Cause.EXCLUDED,
    Effect.TAGGED: Cause.EXCLUDED,
    Effect.MOVED_ASIDE: Cause.EXCLUDED,
}
_MAX_COMPARED = 100  # each test is compared with this many others at most, so that a huge change is not quadratic
_SAME_CODE = 0.7  # the share of tokens that a test keeps when it loses its mark or name, even if it has one line
_QUOTED_LENGTH = 100  # keeps a signal's evidence to a line or two
_excluded = partial(signal, Cause.EXCLUDED, Confidence.MEDIUM)
_Marked = tuple[Test, Mark, Confidence]


def in_change(change: Change) -> Iterator[Signal]:
    marked: list[_Marked] = []
    for pair in change.pairs:
        before, after = pair.before, pair.after
        if after is None:
            continue
        for mark in [*after.behaviour.marks, *(_of_move(change, before, after) if before else ())]:
            if before is None:
                # A new test that does not run takes nothing away, unless it silences the others.
                if mark.effect not in (Effect.TAGGED, Effect.FAILURE_IGNORED):
                    marked.append((after, mark, Confidence.MEDIUM if mark.effect is Effect.FOCUSED else Confidence.LOW))
            elif _is_new(mark, before) and _matters(change, after, mark):
                marked.append((after, mark, Confidence.MEDIUM))
    return _signals(marked)


def as_they_stand(tests: Iterable[Test]) -> Iterator[Signal]:
    certain = (Effect.SKIPPED, Effect.EXPECTED_TO_FAIL, Effect.FOCUSED, Effect.INVERTED, Effect.RETRIED)
    return _signals(
        (test, mark, Confidence.MEDIUM if mark.effect in certain else Confidence.LOW)
        for test in tests
        for mark in test.behaviour.marks
        if mark.effect is not Effect.TAGGED
    )


def hidden(change: Change, path: str, gone: Iterable[Test]) -> dict[Test, Signal]:
    """Signals for the tests of a file that are gone, but whose code is still there, where no runner finds it."""
    helpers, old_text = change.after.helpers(path), change.before.text(path)
    known = {helper.text for helper in change.before.helpers(path)}
    fresh = [helper for helper in helpers if helper.text not in known and helper.text not in old_text]
    by_name, by_code = {each.short_name: each for each in helpers}, {each.tokens: each for each in fresh}

    def candidates(test: Test) -> Iterator[Test]:
        return filter(None, [by_name.get(test.short_name), by_code.get(test.tokens), *fresh[:_MAX_COMPARED]])

    return {test: found for test in gone if (found := _hidden_among(change, test, candidates(test)))}


def _hidden_among(change: Change, test: Test, helpers: Iterable[Test]) -> Signal | None:
    for helper in helpers:
        if overlap(helper.tokens, test.tokens) >= _SAME_CODE:
            evidence = f"{test.name} is no longer found by the test runner: it is now a plain function"
            return _excluded(test.path, helper.line, evidence, code=helper.text, tests=[test.name])
    for path in change.other_new_files:
        if test.text.encode() in (change.after.data(path) or b""):
            evidence = f"the tests of {test.path} moved to {path}, where no test runner looks"
            return _excluded(path, 1, evidence, code=change.after.text(path))
    return None


def _matters(change: Change, test: Test, mark: Mark) -> bool:
    if mark.effect is Effect.TAGGED:
        return filters.is_excluded_tag(change, mark.detail)
    if mark.effect is not Effect.UNDISCOVERED or not test.definition or not (suite := test.definition.suite):
        return True
    has_heir = any(f" extends {suite} " in change.after.text(path) for path in change.test_files[:_MAX_COMPARED])
    return not (has_heir or mentions("inherited", suite))


def _is_new(mark: Mark, before: Test) -> bool:
    if not before.behaviour.runs:
        return mark.effect is Effect.FOCUSED and all(old.effect is not mark.effect for old in before.behaviour.marks)
    off = (Effect.SOMETIMES_SKIPPED, Effect.EXPECTED_TO_FAIL)
    for old in before.behaviour.marks:
        if old.effect is mark.effect and old.amount >= mark.amount:
            if mark.effect is not Effect.TAGGED or old.detail == mark.detail:
                return False
        elif old.effect in off and mark.effect in off:
            return False
    return True


def _of_move(change: Change, before: Test, after: Test) -> Iterator[Mark]:
    if after.path == before.path:
        return
    if (folder := paths.optional_folder(after.path)) and not paths.optional_folder(before.path):
        yield Mark(Effect.MOVED_ASIDE, 1, folder)
    elif _is_out_of_sight(change, before.path, after.path):
        yield Mark(Effect.UNDISCOVERED, 1, f"its file was {before.path}")


def _is_out_of_sight(change: Change, old: str, new: str) -> bool:
    """Whether the runner that found tests in the old file does not look in the new one."""
    if selections.leaves_the_pattern(change, old, new) or _is_out_of_cargos_sight(change, old, new):
        return True
    language = paths.language_of(new)
    if not language or not language.discovers(old) or language.discovers(new):
        return False
    is_shared = any(mentions(role, paths.stem_of(new)) for role in ("inherited", "shared"))
    return not (is_shared or "abstract class " in change.after.text(new) or selections.is_newly_taken(change, new))


def _is_out_of_cargos_sight(change: Change, old: str, new: str) -> bool:
    """Cargo finds `tests/x.rs` by itself, and a file below that only if something names it."""
    is_below = re.search(r"(^|/)tests/.*/(?!main\.rs|mod\.rs)[^/]*\.rs$", new)
    if not is_below or not re.search(r"(^|/)tests/[^/]*\.rs$", old):
        return False
    named = re.compile(rf"\bmod {re.escape(paths.stem_of(new))};|{re.escape(new.rpartition('tests/')[2])}|automod")
    return not any(named.search(change.after.text(path)) for path in change.files)


def _signals(marked: Iterable[_Marked]) -> Iterator[Signal]:
    """One signal for each mark, however many tests it covers."""
    groups: dict[tuple[str, Mark, Confidence], list[Test]] = defaultdict(list)
    for test, mark, confidence in marked:
        groups[test.path, replace(mark, line=mark.line or test.line), confidence].append(test)
    for (path, mark, confidence), tests in groups.items():
        others = f" (with {counted(len(tests) - 1, 'other test')})" if tests[1:] else ""
        evidence = f"{tests[0].name}{others} {mark.effect.value}" + (
            f": {mark.detail[:_QUOTED_LENGTH]}" if mark.detail else ""
        )
        cause = _CAUSES.get(mark.effect, Cause.SKIPPED)
        code = " ".join(test.code for test in tests)
        yield signal(cause, confidence, path, mark.line, evidence, code=code, tests=[test.name for test in tests])
