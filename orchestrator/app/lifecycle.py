"""`burn-in`, `deflake`, `mute` and `unmute`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.engine import lifecycle
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import Mute, State, TestRecord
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
    names = _names(project, tests, "deflake", "`testset status --state flaky` lists them.")
    labels = project.resolve_tests(names, include_unstored=False)
    time.sleep(1 - time.time() % 1)  # runs are dated in seconds, and no earlier one may share the deflake's
    return _move(project, labels, lifecycle.deflake, State.FLAKY)


def set_mute(project: Project, tests: Sequence[str], new: Mute | None) -> Publication:
    names = _names(project, tests, "mute" if new else "unmute", "`testset status` lists them, with their mutes.")
    labels = project.resolve_tests(names, include_unstored=new is not None)
    changed: dict[Label, bool] = {}

    def change(label: Label, record: TestRecord) -> TestRecord:
        changed[label] = record.mute != new
        now = lifecycle.timestamp(datetime.now(UTC))
        # With no time of its own, a state is dated by `last_updated`, and a mute must not make it look younger.
        last_updated = now if record.since.time or not record.last_updated else record.last_updated
        return replace(record, mute=new, last_updated=last_updated) if changed[label] else record

    project.store.update(labels, change)
    muted = f"muted until {new.until}: {new.reason}" if new else "no longer muted"
    lines = [f"{label}: {muted if new or changed[label] else 'left alone: it was not muted'}" for label in labels]
    return Publication.of_lines(lines, {"tests": {label: {"mute": new, "changed": changed[label]} for label in labels}})


def _names(project: Project, tests: Sequence[str], verb: str, hint: str) -> list[str]:
    if names := project.patterns(tests, default=()):
        return names
    raise UsageError(f"Name the tests to {verb}", hint)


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
