"""`testset status`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model.errors import ExitCode
from orchestrator.model.records import State, TestRecord
from orchestrator.report import json_view, status_view
from orchestrator.report.standing import TestStanding
from orchestrator.report.upkeep import upkeep_of
from orchestrator.system.codeowners import CodeOwners


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@options.state_option
@options.json_option
@options.variant_option
@options.bazel_options
def status(tests: tuple[str, ...], states: frozenset[State] | None, json_file: Path | None) -> ExitCode:
    """Show each test's state, runs, pass rate with its interval, and the runs that it still needs.

    Each history is drawn as a strip. A test that has been flaky for 14 days is marked overdue.

    \b
    Examples:
      testset status --state flaky,burning_in
      testset status //server/... --json -
    """
    project = Project()
    names = project.patterns(tests, default=())
    if names and all(name.startswith("-") for name in names):
        names = ["//...", *names]
    labels = project.resolve_tests(names, include_unstored=False) if names else None
    stored = project.store.read(labels)
    records = ((label, stored.get(label) or TestRecord()) for label in sorted(stored if labels is None else labels))
    standings = {
        label: TestStanding.of(record, project.settings)
        for label, record in records
        if states is None or record.state in states
    }
    owners, now = CodeOwners.find(project.workspace.bazel_root, project.warn), datetime.now(UTC)
    upkeep = {
        label: upkeep_of(label, standing.record, project.settings, now, owners, project.variant)
        for label, standing in standings.items()
    }
    if json_file:
        project.write(json_file, json_view.encode(status_view.as_json(standings, upkeep)))
    if standings:
        status_view.show(standings, project.out, upkeep)
    else:
        project.out.line("No test is in those states." if stored else "No history yet. To start: testset run //...")
    return ExitCode.OK
