"""`testset run`."""

from pathlib import Path

import click

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.regression import is_regression_run, regression_options
from orchestrator.cli.reports import publish, report_options
from orchestrator.model.errors import ExitCode, UsageError
from orchestrator.model.policy import Effort, Mode, Policy
from orchestrator.model.records import State
from orchestrator.report.model import Report


@click.command(cls=options.PassesToBazel)
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option(
    "--mode",
    type=click.Choice([mode.value for mode in Mode]),
    default=Mode.DIAGNOSTIC.value,
    help="diagnostic (default): every test, dependencies first. detection: stable tests, likeliest failures first.",
)
@click.option(
    "--effort",
    type=click.Choice([effort.value for effort in Effort]),
    help="converge: rerun failures and tests that are burning in. max: rerun every test until the SPRT decides.",
)
@options.state_option
@click.option("--max-reruns", type=click.IntRange(min=0), metavar="N", help="Rerun no test more than N times.")
@click.option("--max-failures", type=click.IntRange(min=1), metavar="N", help="Stop after N tests block.")
@click.option("--time-budget", type=options.Duration(), help="Stop rerunning after this long, such as 30m.")
@click.option("--no-burn-in", is_flag=True, help="Do not rerun tests for the sake of burn-in.")
@click.option("--quarantine", is_flag=True, help="Let a flaky test's short streak of failures through.")
@click.option("--no-record", is_flag=True, help="Leave the history and the states as they are.")
@click.option("--skip-unchanged", is_flag=True, help="With --effort max, skip tests already decided on these inputs.")
@click.option(
    "--runner",
    type=click.Choice(["bazel", "local"]),
    default="bazel",
    help="local runs a set's members from its runfiles, as bazel test of a set does.",
)
@click.option("--dodging", metavar="BASE", help="First look for weakened tests since BASE, and halt on a violation.")
@regression_options
@report_options
@options.variant_option
@options.bazel_options
def run(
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
    **report_files: Path | None,
) -> ExitCode:
    """Run the tests that the patterns match (default //...), and judge which failures are real.

    \b
    Examples:
      testset run //... --effort converge
      testset run //server/... -- --config=asan -//server/slow/...
    """
    project = Project()
    is_regression_run(project)  # refuses its options where they do not belong, before any work
    detecting = mode == Mode.DETECTION
    policy = Policy(
        mode=Mode(mode),
        effort=Effort(effort) if effort else None,
        states=states or frozenset([State.STABLE] if detecting else State),
        max_reruns=project.settings.max_reruns if max_reruns is None else max_reruns,
        max_failures=max_failures or (1 if detecting else None),
        time_budget=time_budget,
        burn_in=not no_burn_in,
        quarantine=quarantine,
        record=not no_record,
        skip_unchanged=skip_unchanged,
    )
    report = _halt_on_dodging(project, dodging) or _run_tests(project, project.patterns(patterns), policy, runner)
    return publish(project, report, **report_files)


def _halt_on_dodging(project: Project, base: str | None) -> Report | None:
    if base is None:
        return None
    from orchestrator.cli.dodging_gate import halt_on_dodging

    return halt_on_dodging(project, base)


def _run_tests(project: Project, patterns: list[str], policy: Policy, runner: str) -> Report:
    # Each way to run has imports that the others should not wait for.
    if runner == "local":
        if is_regression_run(project):
            raise UsageError("--regression needs Bazel's build graph", "Leave out --runner local, or use bazel run.")
        from orchestrator.cli.local_run import run_locally

        return run_locally(project, patterns, policy)
    if project.settings.verification.enabled and project.settings.verification.regression_check:
        from orchestrator.cli.verified_run import run_and_compare

        return run_and_compare(project, patterns, policy)
    from orchestrator.cli.bazel_run import run_with_bazel

    return run_with_bazel(project, patterns, policy)
