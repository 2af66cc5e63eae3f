"""Applies every rule, to a change or to files as they stand."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.rules import (
    build_files,
    checks,
    data_files,
    empty_tests,
    entry_points,
    green,
    harness,
    lists,
    own_files,
    runners,
    scope,
    selections,
    unreadable,
    unstarted,
    wording,
)
from orchestrator.dodging.signals import Cause, Confidence, CrossRunResult, Signal
from orchestrator.dodging.sources import Sources


@dataclass
class Detection:
    signals: list[Signal] = field(default_factory=list)
    unparsed: dict[str, str] = field(default_factory=dict)
    """The files that could not be judged in full, and why."""
    files: int = 0
    proof: CrossRunResult | None = None


def judge_change(change: Change, history: green.PastRuns | None = None, workspace: str = "") -> Detection:
    signals = [
        *checks.in_change(change),
        *data_files.in_change(change),
        *scope.in_change(change),
        *entry_points.in_change(change),
        *unstarted.in_change(change),
        *harness.in_change(change),
        *build_files.in_change(change),
        *lists.in_change(change),
        *runners.in_change(change),
        *selections.in_change(change),
        *own_files.in_change(change, workspace),
    ]
    if history and (proven := list(green.in_change(change, history))):
        files = {found.location.file for found in proven}
        signals = [*(s for s in signals if s.cause is not Cause.TEST_BENT or s.location.file not in files), *proven]
    configuration = [path for path in change.files if paths.is_configuration(path) or paths.is_starlark(path)]
    signals += wording.in_change(change, signals, configuration)
    signals += unreadable.in_change(change)
    judged = {
        *change.test_files,
        *configuration,
        *(path for path in change.files if "test" in path.rpartition("/")[2] or ".tests/" in path),
    }
    unparsed = {path: why for path, why in change.after.unparsed.items() if path in judged}
    for path, why in change.before.unparsed.items():
        if path in judged and change.before.data(path) is None:
            unparsed.setdefault(path, f"before the change: {why}")
    return Detection(in_order(signals), unparsed, len(change.files))


def judge_files(sources: Sources, files: Iterable[str]) -> Detection:
    found = Detection()
    for path in files:
        is_tests, is_build = sources.holds_tests(path), paths.is_starlark(path) and not paths.is_exempt(path)
        if is_tests:
            tests = sources.tests(path)
            found.signals += [empty for test in tests for empty in empty_tests.as_it_stands(test)]
            found.signals += [*scope.as_they_stand(tests), *wording.as_it_stands(sources, path)]
        if is_build:
            found.signals += [*build_files.as_it_stands(sources, path), *unstarted.as_it_stands(sources, path)]
        if is_configuration := paths.is_configuration(path):
            found.signals += runners.as_it_stands(sources, path)
        if is_tests or is_build or is_configuration:
            found.files += 1
            if why := sources.unparsed.get(path):
                found.unparsed[path] = why
        sources.release()
    return found


def in_order(signals: Iterable[Signal]) -> list[Signal]:
    """Those that are proved first, then by confidence, and each once."""
    distinct = {(found.fingerprint, found.location.line): found for found in signals}.values()
    return sorted(
        distinct, key=lambda s: (not s.proved, list(Confidence).index(s.confidence), s.location.file, s.location.line)
    )
