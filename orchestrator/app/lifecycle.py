"""`burn-in` and `deflake`."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.engine import lifecycle
from orchestrator.model.errors import CommandError, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import State, TestRecord
from orchestrator.model.text import counted

_NEXT_STEP = "Next: testset run --state burning_in --effort converge"


def burn_in(project: Project, tests: Sequence[str]) -> Publication:
    if names := project.patterns(tests, default=()):
        return _move(project, project.resolve_tests(names), lifecycle.start_burn_in, State.NEW)
    burning, lines = {}, []
    for label, record in sorted(project.store.read().items()):
        if record.state is State.BURNING_IN:
            needed = lifecycle.runs_needed(record, project.settings.hypotheses)
            runs = len(record.history[record.since.run :])
            burning[label] = {"state": record.state, "runs": runs, "runs_needed": needed}
            lines.append(f"{label}  {counted(runs, 'run')} so far, at least {needed} to go")
    lines.append(_NEXT_STEP if burning else "No test is burning in. To start: testset burn-in TEST")
    return Publication.of_lines(lines, {"tests": burning})


def deflake(project: Project, tests: Sequence[str]) -> Publication:
    if not (names := project.patterns(tests, default=())):
        raise UsageError("Name the tests to deflake", "`testset status --state flaky` lists them.")
    labels = project.resolve_tests(names, include_unstored=False)
    for label in _unchanged(project, labels):
        project.warn(f"{label} has the same inputs as when it flaked. Unless the fix is outside them, it is not fixed.")
    time.sleep(1 - time.time() % 1)  # runs are dated in seconds, and no earlier one may share the deflake's
    return _move(project, labels, lifecycle.deflake, State.FLAKY)


def _unchanged(project: Project, labels: Sequence[Label]) -> list[Label]:
    """The flaky tests that have failed on the inputs that they have now."""
    flaky = {label: record for label, record in project.store.read(labels).items() if record.state is State.FLAKY}
    failed_on = {
        label: {run.inputs for run in record.history if run.inputs and not run.passed}
        for label, record in flaky.items()
    }
    if not (tests := [label for label in flaky if failed_on[label]]) or not (bazel := project.bazel_if_any):
        return []
    from orchestrator.app.inputs import inputs_of
    from orchestrator.bazel.discovery import discover

    try:
        found = discover(bazel, tests, project.workspace.package)
        now = inputs_of(project, found.flags, found.bazel_version, found.tests).identify(found.tests)
    except CommandError as error:
        project.warn(f"Whether the tests have changed is not known: {error.problem}")
        return []
    return [test for test in tests if now.get(test) in failed_on[test]]


def _move(
    project: Project,
    labels: Sequence[Label],
    transition: Callable[[TestRecord, datetime], TestRecord],
    source: State,
) -> Publication:
    before: dict[Label, State] = {}

    def change(label: Label, record: TestRecord) -> TestRecord:
        before[label] = record.state
        return transition(record, datetime.now(UTC))

    after = project.store.update(labels, change)
    moves, lines = {}, []
    for label in labels:
        state, moved = after[label].state, before[label] is source
        moves[label] = {"state": state, "previous_state": before[label], "changed": moved}
        lines.append(f"{label}: {source} -> {state}" if moved else f"{label}: left alone: it is {state}, not {source}")
    if source in before.values():
        lines.append(_NEXT_STEP)
    elif source is State.NEW and State.STABLE in before.values():
        lines.append("To put a stable test to the proof again: testset run TEST --effort max")
    return Publication.of_lines(lines, {"tests": moves})
