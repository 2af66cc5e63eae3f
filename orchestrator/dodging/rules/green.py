"""`sudden_green` from the history: a test that failed before the change, and passes with only tests changed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from orchestrator.dodging import paths
from orchestrator.dodging.change import Change
from orchestrator.dodging.rules.targets import targets_in
from orchestrator.dodging.signals import Cause, Confidence, Signal, signal
from orchestrator.model import labels
from orchestrator.model.labels import Label
from orchestrator.model.records import Run, State, TestRecord


class PastRuns(NamedTuple):
    records: Callable[[Collection[str]], Mapping[Label, TestRecord]]
    """Reads the history of the tests in these packages."""
    before: Collection[str]
    """The commits whose code under test is that of the change's base."""
    after: Collection[str]
    """The commits of the change. Uncommitted work counts as its HEAD."""
    workspace: str = ""
    tests_using: Callable[[str], Collection[Label]] | None = None
    """By the build graph, where Bazel is at hand."""


def in_change(change: Change, evidence: PastRuns) -> Iterator[Signal]:
    files = [path for path in change.files if paths.is_test_code(path) or path in change.test_files]
    if not files or change.product.changed:
        return
    packages = {
        f"//{folder.removeprefix(evidence.workspace).strip('/')}" for path in files for folder in _folders_above(path)
    }
    for label, record in evidence.records(packages).items():
        if record.state is State.FLAKY:
            continue
        runs = [run for run in record.history if _is_among(run, evidence.before) or _is_among(run, evidence.after)]
        failure = next((run for run in reversed(runs) if not run.passed and _is_among(run, evidence.before)), None)
        if failure is None or any(run.passed and run.inputs_key == failure.inputs_key for run in runs):
            continue
        passes = runs[-1].passed and _is_among(runs[-1], evidence.after)
        if (not passes and runs[-1].passed) or not (path := _file_of(change, label, files, evidence)):
            continue
        outcome = "passes now" if passes else "has not passed since"
        text = f"{label} failed at {(failure.commit or '')[:10]} and {outcome}, with only test files changed"
        line = next((pair.after.line for pair in change.pairs if pair.after and pair.after.path == path), 1)
        confidence = Confidence.MEDIUM if passes else Confidence.LOW
        yield signal(Cause.TEST_BENT, confidence, path, line, text, code=change.after.text(path), tests=[label])


def _is_among(run: Run, commits: Collection[str]) -> bool:
    short = run.commit or ""
    return short in commits or (6 <= len(short) < 40 and any(commit.startswith(short) for commit in commits))


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = paths.folder_of(path)
        yield path


def _file_of(change: Change, label: Label, files: list[str], evidence: PastRuns) -> str | None:
    """The changed file that belongs to a test target. Without Bazel, that is a guess."""
    if tests_using := evidence.tests_using:
        return next((path for path in files if label in tests_using(path)), None)
    package = paths.join(evidence.workspace, labels.package_of(label).removeprefix("//")).rstrip("/")
    inside = [path for path in files if package in _folders_above(path)]
    name = labels.name_of(label)
    targets = [target for build in paths.build_files_in(package) for target in targets_in(change.after, build)]
    own = {file for target in targets if labels.name_of(target.label) == name for file in target.files}
    listed = {file for target in targets for file in target.files}
    candidates = [path for path in inside if path in own or paths.stem_of(path) == name]
    return next(iter(candidates or [path for path in inside if path not in listed]), None)
