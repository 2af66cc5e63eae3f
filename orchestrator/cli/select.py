"""`testset select`."""

import click

from orchestrator.app import select as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import ChangeRequest
from orchestrator.cli import options
from orchestrator.model.records import State


@click.command(cls=options.PassesToBazel)
@options.patterns_argument
@options.change_options
@click.option("--time-budget", type=options.Duration(), help="Keep only the best tests that fit in this time.")
@options.state_option
@click.option("--build-targets", is_flag=True, help="Add the affected targets that are not tests.")
@options.json_option
@options.variant_option
@options.bazel_options
@options.publishes
def select(
    project: Project,
    patterns: tuple[str, ...],
    diff_base: str | None,
    changed_files: tuple[str, ...],
    max_test_percentage: float | None,
    time_budget: float | None,
    states: frozenset[State] | None,
    build_targets: bool,
) -> Publication:
    """List the tests that a change can break, likeliest failures per second first.

    \b
    Example:
      testset select --diff-base origin/main > targets.txt
      bazel test --target_pattern_file=targets.txt
    """
    request = ChangeRequest(diff_base, changed_files, max_test_percentage)
    return app.select(project, patterns, request, states or frozenset(State), time_budget, build_targets)
