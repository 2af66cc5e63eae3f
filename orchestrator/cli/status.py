"""`testset status`."""

import click

from orchestrator.app import status as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.cli import options
from orchestrator.model.records import State


@click.command(cls=options.PassesToBazel)
@options.tests_argument
@options.state_option
@options.json_option
@options.variant_option
@options.bazel_options
@options.publishes
def status(project: Project, tests: tuple[str, ...], states: frozenset[State] | None) -> Publication:
    """Show each test's state, runs, flake rate with its interval, and the runs that it still needs.

    Each history is drawn as a strip. A test that has been flaky for 14 days is marked overdue.

    \b
    Examples:
      testset status --state flaky,burning_in
      testset status //server/... --json -
    """
    return app.status(project, tests, states)
