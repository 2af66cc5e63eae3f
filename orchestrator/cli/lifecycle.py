"""`testset burn-in` and `testset deflake`."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import click

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.engine import lifecycle
from orchestrator.model.errors import ExitCode
from orchestrator.model.labels import Label
from orchestrator.model.records import State, TestRecord
from orchestrator.model.text import counted
from orchestrator.report import json_view

_shared = options.stacked(options.json_option, options.variant_option, options.bazel_options)
_NEXT_STEP = "Next: testset run --state burning_in --effort converge"


@click.command("burn-in", cls=options.PassesToBazel)
@options.tests_argument
@_shared
def burn_in(tests: tuple[str, ...], json_file: Path | None) -> ExitCode:
    """Move new tests to burning_in. With no TEST, list the tests that are burning in.

    TEST is a label, a pattern, or the bare name of a test, wrapper or set.

    \b
    Examples:
      testset burn-in login_test
      testset burn-in //...
    """
    project = Project()
    if names := project.patterns(tests, default=()):
        return _move(project, project.resolve_tests(names), lifecycle.start_burn_in, State.NEW, json_file)
    burning = {}
    for label, record in sorted(project.store.read().items()):
        if record.state is State.BURNING_IN:
            needed = lifecycle.runs_needed(record, project.settings.hypotheses)
            runs = len(record.history[record.since.run :])
            burning[label] = {"state": record.state, "runs": runs, "runs_needed": needed}
            project.out.line(f"{label}  {counted(runs, 'run')} so far, at least {needed} to go")
    project.out.line(_NEXT_STEP if burning else "No test is burning in. To start: testset burn-in TEST")
    if json_file:
        project.write(json_file, json_view.encode({"tests": burning}))
    return ExitCode.OK


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@_shared
def deflake(tests: tuple[str, ...], json_file: Path | None) -> ExitCode:
    """Clear the history of flaky tests that have been fixed, and move them back to burning_in.

    \b
    Example:
      testset deflake //server:login_test
    """
    project = Project()
    if not (names := project.patterns(tests, default=())):
        raise click.UsageError("Name the tests to deflake; `testset status --state flaky` lists them.")
    labels = project.resolve_tests(names, include_unstored=False)
    time.sleep(1 - time.time() % 1)  # runs are dated in seconds, and no earlier one may share the deflake's
    return _move(project, labels, lifecycle.deflake, State.FLAKY, json_file)


def _move(
    project: Project,
    labels: Sequence[Label],
    transition: Callable[[TestRecord, datetime], TestRecord],
    source: State,
    json_file: Path | None,
) -> ExitCode:
    before: dict[Label, State] = {}

    def change(label: Label, record: TestRecord) -> TestRecord:
        before[label] = record.state
        return transition(record, datetime.now(UTC))

    after = project.store.update(labels, change)
    moves = {}
    for label in labels:
        state, moved = after[label].state, before[label] is source
        moves[label] = {"state": state, "previous_state": before[label], "changed": moved}
        project.out.line(
            f"{label}: {source} -> {state}" if moved else f"{label}: left alone: it is {state}, not {source}"
        )
    if source in before.values():
        project.out.line(_NEXT_STEP)
    if json_file:
        project.write(json_file, json_view.encode({"tests": moves}))
    return ExitCode.OK
