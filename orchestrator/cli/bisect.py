"""`testset bisect`."""

import time
from functools import partial
from pathlib import Path

import click

from orchestrator import git
from orchestrator.bisect.finding import DEFAULT_CONFIDENCE, DEFAULT_RUNS, Limits
from orchestrator.checkout.homes import remove_unused_homes
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model import labels
from orchestrator.model.errors import ExitCode, UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.text import counted
from orchestrator.report import json_view
from orchestrator.report.progress import waiting
from orchestrator.stats.sprt import Sprt


@click.command(cls=options.PassesToBazel)
@click.argument("test")
@click.option("--good", required=True, metavar="REF", help="A commit at which the test was well.")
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
def bisect(
    test: str,
    good: str,
    bad: str,
    confidence: float,
    max_runs: int,
    time_budget: float | None,
    first_parent: bool,
    json_file: Path | None,
) -> ExitCode:
    """Find the commit that broke TEST, or made it flaky, even if it was flaky already.

    The search works in a copy of its own, and records nothing in the history.

    \b
    Examples:
      testset bisect //server:login_test --good v1.4.0
      testset bisect login_test --good HEAD~50 -- --config=asan
    """
    # These bring in numpy, which --help and completion should not wait for.
    from orchestrator.bisect import commits, view
    from orchestrator.bisect.bazel_tester import Assignment, tester_in_checkout
    from orchestrator.bisect.search import Search

    deadline = None if time_budget is None else time.monotonic() + time_budget
    if not 0.5 <= confidence < 1:
        raise click.BadParameter("must be at least 0.5 and below 1, such as 0.99", param_hint="--confidence")
    project = Project()
    settings, workspace = project.settings, project.workspace.bazel_root
    if (repository := git.Repository.around(workspace)) is None:
        raise UsageError(f"{workspace} is not in a git repository, or git is missing", "Run bisect in a git clone.")
    good, bad = repository.commit_named(good, "--good"), repository.commit_named(bad, "--bad")
    span = commits.span_between(repository, good, bad, first_parent)
    if span.good != good:
        start = commits.short(span.good)
        project.warn(f"--good is on another branch, so the search starts at their common ancestor, {start}.")
    label = _one_test(project, test, may_be_gone=bad != git.head_commit(workspace))
    history = span.recorded_runs(project.store.read([label]).get(label) or TestRecord())
    limits = Limits(confidence, max_runs, passes_at_bad_end=Sprt.of(settings.hypotheses).walk([]).passes_needed)
    announce = partial(waiting, project.errors, live=not project.verbose)
    assignment = Assignment(label, span, settings, deadline, announce)

    remove_unused_homes(workspace)
    with tester_in_checkout(assignment, project.bazel, workspace) as tester:
        project.errors.line(f"Searching {counted(int(span.graph.is_suspect.sum()), 'commit')} for what hurt {label}")
        finding = Search(span.graph, tester, limits, history, view.StepLines(project.errors)).find()
    account = view.Account(label, span, finding, span.subjects())
    account.show(project.out)
    if json_file:
        project.write(json_file, json_view.encode(account.as_json()))
    return account.exit_code


def _one_test(project: Project, name: str, may_be_gone: bool) -> Label:
    """A test that `may_be_gone` from the checkout can still be named by its label."""
    names = project.patterns([name])
    try:
        found = project.resolve_tests(names)
    except UsageError:
        if may_be_gone and names == [name] and name.startswith("//") and not labels.is_wildcard(name):
            return labels.normalize(name)
        raise
    if len(found) != 1:
        problem = f"{' '.join(names)} means {counted(len(found), 'test')}, and bisect takes one"
        raise UsageError(problem, f"Name one of them, such as {min(found)}." if found else "Name a test.")
    return found[0]
