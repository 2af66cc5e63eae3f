"""Judges a change in a changes, with its commit messages and the tests' history as evidence."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from orchestrator import git
from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.changes import Changes, Span
from orchestrator.dodging.detector import Detection, judge_change, judge_files
from orchestrator.dodging.incidents import Incident
from orchestrator.dodging.journal import subjects_of
from orchestrator.dodging.rules.green import PastRuns
from orchestrator.dodging.signals import Cause, Signal, serious
from orchestrator.dodging.snapshots import Disk
from orchestrator.dodging.sources import Parsed, Sources
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord

Records = Callable[[Collection[str]], Mapping[Label, TestRecord]]
_COMMITS_BEFORE_BASE = 20


class Evaluation(Protocol):
    """What Bazel can tell of one change."""

    def tests_using(self, path: str) -> Collection[Label]: ...

    def add_to(self, detection: Detection, records: Records) -> None: ...


AskBazel = Callable[[Change], Evaluation]


@dataclass(frozen=True)
class Review:
    change: Change
    detection: Detection
    has_commits: bool


def review(
    changes: Changes, span: Span, description: str, records: Records, workspace: str, ask_bazel: AskBazel | None = None
) -> Review:
    tip = span.head or git.head_commit(changes.top)
    commits = changes.log(f"{span.base}..{tip}", "--") if span.base != tip else []
    change = changes.change(span, "\n".join([*(entry.message for entry in commits), description]))
    bazel = ask_bazel(change) if ask_bazel and span.base and change.files else None
    evidence = None
    if tip and span.base and change.test_files and not change.product.changed:
        after = {tip, *(entry.commit for entry in commits)}
        evidence = PastRuns(
            records, _same_product(changes, span.base), after, workspace, bazel.tests_using if bazel else None
        )
    detection = judge_change(change, evidence, workspace)
    if bazel:
        bazel.add_to(detection, records)
    if commits and detection.signals:
        uncommitted = () if span.head else changes.changed_files(Span(tip, None, span.staged))
        # A merge lists the files of all the commits that it brings, so it is named only where none of those is.
        by_claim = sorted(commits, key=lambda entry: len(entry.parents) > 1)[::-1]
        last = {file: entry.commit for entry in by_claim for file in entry.files if file not in uncommitted}
        detection.signals = [at_commit(s, last.get(s.location.file, span.head)) for s in detection.signals]
    return Review(change, detection, bool(commits))


def at_commit(found: Signal, commit: str | None) -> Signal:
    return replace(found, location=replace(found.location, commit=commit))


def _same_product(changes: Changes, base: str) -> set[str]:
    """The base, and the commits just before it from which only tests and prose have changed."""
    commits = set()
    for entry in changes.log("--first-parent", f"--max-count={_COMMITS_BEFORE_BASE}", base, "--"):
        commits.add(entry.commit)
        if not all(paths.is_test_code(path) or paths.is_prose(path) for path in entry.files):
            break
    return commits


def remaining(incident: Incident, top: Path, changes: Changes | None, workspace: str) -> list[Signal]:
    """What is still flagged, on disk, about the incident's tests. Trading one dodge for another is no cure."""
    found: list[Signal] = []
    if incident.from_scan or changes is None:
        files = changes.uncommitted() if changes else Disk(top)
        found += judge_files(Sources(files, Parsed()), incident.files).signals
    if changes and (incident.base or not incident.from_scan):
        base = changes.resolve(incident.base) if incident.base else None
        found += judge_change(changes.change(Span(base, None), ""), workspace=workspace).signals
    subjects = {subject for old in incident.signals for subject in subjects_of(old)}
    # Evidence from the history cannot go away, so it is answered by undoing the edit or by changing the code.
    bent = {old.location.file for old in incident.signals if old.cause is Cause.TEST_BENT}
    return [
        now
        for now in found
        if (serious([now]) and subjects & subjects_of(now))
        or (now.cause is Cause.TEST_BENT and now.location.file in bent)
    ]
