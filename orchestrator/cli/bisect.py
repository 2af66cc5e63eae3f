"""`testset bisect`."""

import click

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.bisect.finding import DEFAULT_CONFIDENCE, DEFAULT_RUNS
from orchestrator.cli import options


@click.command(cls=options.PassesToBazel)
@click.argument("test")
@click.option("--good", required=True, metavar="REF", help="A commit from before the test broke or became flaky.")
@click.option("--bad", default="HEAD", metavar="REF", help="A commit at which it is broken or flaky. Default: HEAD.")
@click.option(
    "--confidence",
    type=float,
    default=DEFAULT_CONFIDENCE,
    metavar="P",
    help=f"Stop when one commit is this likely. Default: {DEFAULT_CONFIDENCE}.",
)
@click.option(
    "--max-runs",
    "--max-reruns",
    type=click.IntRange(min=0),
    default=DEFAULT_RUNS,
    metavar="N",
    help=f"Give up after N runs in all. Default: {DEFAULT_RUNS}.",
)
@click.option("--time-budget", type=options.Duration(), help="Give up after this long, such as 30m.")
@click.option("--first-parent", is_flag=True, help="Blame a merge rather than search the branch that it brought in.")
@options.json_option
@options.variant_option
@options.bazel_options
@options.publishes
def bisect(
    project: Project,
    test: str,
    good: str,
    bad: str,
    confidence: float,
    max_runs: int,
    time_budget: float | None,
    first_parent: bool,
) -> Publication:
    """Find the commit that broke TEST, or made it flaky, even if it was flaky already.

    The search works in a copy of its own, and records nothing in the history.

    \b
    Examples:
      testset bisect //server:login_test --good v1.4.0
      testset bisect login_test --good HEAD~50 -- --config=asan
    """
    from orchestrator.app import bisect as app  # it brings in numpy, which --help and completion should not wait for

    if not 0.5 <= confidence < 1:
        raise click.BadParameter("must be at least 0.5 and below 1, such as 0.99", param_hint="--confidence")
    return app.bisect(project, test, good, bad, confidence, max_runs, time_budget, first_parent)
