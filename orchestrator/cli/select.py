"""`testset select`."""

from dataclasses import replace
from pathlib import Path

import click

from orchestrator.bazel.client import Bazel
from orchestrator.bazel.discovery import Discovery, discover
from orchestrator.bazel.invocation import COMMAND_LINE_ERROR
from orchestrator.checkout.server import Places, on_own_server, own_output_base
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.regression import change_options, omission_notes, read_change
from orchestrator.model.errors import ExitCode, UsageError
from orchestrator.model.records import State
from orchestrator.report import json_view
from orchestrator.selection.selector import Limits, Selector

_LEAVE_NO_TRACE = ("--noallow_analysis_cache_discard", "--experimental_convenience_symlinks=ignore")


@click.command(cls=options.PassesToBazel)
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@change_options
@click.option("--time-budget", type=options.Duration(), help="Keep only the best tests that fit in this time.")
@options.state_option
@click.option("--build-targets", is_flag=True, help="Add the affected targets that are not tests.")
@options.json_option
@options.variant_option
@options.bazel_options
def select(
    patterns: tuple[str, ...],
    time_budget: float | None,
    states: frozenset[State] | None,
    build_targets: bool,
    json_file: Path | None,
) -> ExitCode:
    """List the tests that a change can break, likeliest failures per second first.

    \b
    Example:
      testset select --diff-base origin/main > targets.txt
      bazel test --target_pattern_file=targets.txt
    """
    project = Project()
    change = read_change(project)
    bazel, found = _discover_without_trace(project, project.patterns(patterns))
    limits = Limits(states or frozenset(State), project.option("max_test_percentage"), time_budget)
    selection = Selector(bazel, project.workspace.bazel_root, found, project.store).select(
        change, limits, build_targets
    )
    if json_file:
        project.write(json_file, json_view.encode(selection.as_json()))
    if json_file != options.STANDARD_STREAM:
        listing = "".join(f"{label}\n" for label in (*selection.selected, *selection.build_targets))
        project.write(options.STANDARD_STREAM, listing.encode(errors="surrogateescape"))
    for line in (*selection.as_lines(), *omission_notes(project, selection)):
        project.errors.line(line)
    for error in selection.load_errors:
        project.errors.line(("Error: ", "red"), f"The list is incomplete, since Bazel cannot load a package:\n{error}")
    if selection.load_errors:
        return ExitCode.BLOCKED
    return ExitCode.NO_TESTS if selection.affected and not selection.selected else ExitCode.OK


def _discover_without_trace(project: Project, patterns: list[str]) -> tuple[Bazel, Discovery]:
    """With the user's server, unless that holds an analysis for other flags, which asking it would throw away."""
    bazel = replace(project.bazel, flags=[*project.bazel.flags, *_LEAVE_NO_TRACE])
    exit_codes: set[int] = set()
    watched = replace(bazel, on_event=lambda event: exit_codes.add(event.finished.exit_code.code))
    try:
        return bazel, discover(watched, patterns, project.workspace.package)
    except UsageError:
        # This refusal comes once the build has begun. Any other that does is repeated by our own server.
        if COMMAND_LINE_ERROR not in exit_codes:
            raise
    bazel = on_own_server(bazel, own_output_base(Places.of(bazel).output_base, "head"))
    return bazel, discover(bazel, patterns, project.workspace.package)
