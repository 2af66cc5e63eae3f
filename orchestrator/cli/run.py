"""`testset run`."""

import click

from orchestrator.app import run as app
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.app.request import ChangeRequest
from orchestrator.cli import options
from orchestrator.model.errors import UsageError
from orchestrator.model.policy import Effort, Mode, Policy
from orchestrator.model.records import State


@click.command(cls=options.PassesToBazel)
@options.patterns_argument
@click.option(
    "--mode",
    type=click.Choice([mode.value for mode in Mode]),
    default=Mode.DIAGNOSTIC.value,
    help="diagnostic (default): every test, dependencies first. detection: stable tests, likeliest failures first.",
)
@click.option(
    "--effort",
    type=click.Choice([effort.value for effort in Effort]),
    help="converge: rerun failures, and tests that are burning in. max: rerun every test until it is shown to be "
    "stable or flaky. Default: run each test once.",
)
@options.state_option
@options.rerun_options
@click.option("--max-failures", type=click.IntRange(min=1), metavar="N", help="Stop after N tests block.")
@click.option("--no-burn-in", is_flag=True, help="Do not rerun tests for the sake of burn-in.")
@click.option("--skip-unchanged", is_flag=True, help="With --effort max, skip tests already decided on these inputs.")
@click.option(
    "--runner",
    type=click.Choice(["bazel", "local"]),
    default="bazel",
    help="local runs a set's members from its runfiles, as bazel test of a set does.",
)
@click.option("--dodging", metavar="BASE", help="First look for weakened tests since BASE, and halt on a violation.")
@click.option("--regression", is_flag=True, help="Run only the tests that a change can break.")
@options.change_options
@options.report_options
@options.variant_option
@options.bazel_options
@options.publishes
def run(
    project: Project,
    patterns: tuple[str, ...],
    mode: str,
    effort: str | None,
    states: frozenset[State] | None,
    max_reruns: int | None,
    max_failures: int | None,
    time_budget: float | None,
    no_burn_in: bool,
    quarantine: bool,
    no_record: bool,
    skip_unchanged: bool,
    runner: str,
    dodging: str | None,
    regression: bool,
    diff_base: str | None,
    changed_files: tuple[str, ...],
    max_test_percentage: float | None,
) -> Publication:
    """Run the tests that the patterns match (default //...), and judge which failures are real.

    Only reruns tell a flake from a real failure, so give --effort. The runs are recorded in the history. To block only
    on what a change did, use testset gate.

    \b
    Examples:
      testset run //... --effort converge
      testset run //server/... -- --config=asan -//server/slow/...
    """
    given = {
        "--diff-base": diff_base,
        "--changed-files": changed_files or None,
        "--max-test-percentage": max_test_percentage,
    }
    if not regression and (stray := [flag for flag, value in given.items() if value is not None]):
        raise UsageError(f"{stray[0]} goes with --regression", "Add that, or leave this out.")
    change = ChangeRequest(diff_base, changed_files, max_test_percentage, bool(states)) if regression else None
    detecting = mode == Mode.DETECTION
    policy = Policy(
        mode=Mode(mode),
        effort=Effort(effort) if effort else None,
        states=states or frozenset([State.STABLE] if detecting else State),
        max_reruns=project.settings.max_reruns if max_reruns is None else max_reruns,
        has_default_limit=max_reruns is None and project.settings.has_default_limit,
        max_failures=max_failures or (1 if detecting else None),
        time_budget=time_budget,
        burn_in=not no_burn_in,
        quarantine=quarantine,
        record=not no_record,
        skip_unchanged=skip_unchanged,
    )
    return app.run(project, patterns, policy, change, runner == "local", dodging)
