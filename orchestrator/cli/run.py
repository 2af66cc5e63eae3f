"""`testset run`."""

from pathlib import Path

import click

from orchestrator.bazel.discovery import discover
from orchestrator.bazel.runner import BazelRunner
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.reports import publish, report_options
from orchestrator.engine.driver import Driver
from orchestrator.engine.planner import Planner
from orchestrator.engine.session import Session
from orchestrator.model.errors import ExitCode
from orchestrator.model.policy import Effort, Mode, Policy
from orchestrator.model.records import State
from orchestrator.report.model import Report
from orchestrator.report.progress import showing_progress
from orchestrator.system.checkout import Checkout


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
    **report_files: Path | None,
) -> ExitCode:
    """Run the tests that the patterns match (default //...), and judge which failures are real.

    \b
    Examples:
      testset run //... --effort converge
      testset run //server/... -- --config=asan -//server/slow/...
    """
    project = Project()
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
    )
    return publish(project, _run_with_bazel(project, project.patterns(patterns), policy), **report_files)


def _run_with_bazel(project: Project, patterns: list[str], policy: Policy) -> Report:
    session = Session(project.store, project.settings, policy)
    with showing_progress(project.errors, live=not project.verbose) as progress:
        found = discover(project.bazel, patterns, project.workspace.package)
        session.admit(found.tests, found.skipped)
        inputs = Checkout(project.workspace.root, found.flags.digest, project.own_files)
        runner = BazelRunner(project.bazel, found.patterns, {*found.tests, *found.skipped})
        planner = Planner(session, found.catalog, workers=found.flags.jobs or 1, build=bool(found.patterns))
        judgement = Driver(runner, inputs, progress).drive(session, planner)
    return Report(judgement, project.settings, found.catalog, project.variant, inputs.commit)
