"""`burn-in` and `deflake`."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.engine import lifecycle
from orchestrator.model.errors import UsageError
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
    time.sleep(1 - time.time() % 1)  # runs are dated in seconds, and no earlier one may share the deflake's
    return _move(project, labels, lifecycle.deflake, State.FLAKY)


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
    return Publication.of_lines([*lines, *([_NEXT_STEP] if source in before.values() else [])], {"tests": moves})
