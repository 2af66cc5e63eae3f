"""`bisect`."""

import time
from functools import partial

from orchestrator import git
from orchestrator.app.project import Project
from orchestrator.app.publication import Publication
from orchestrator.bisect import commits, view
from orchestrator.bisect.bazel_tester import Assignment, tester_in_checkout
from orchestrator.bisect.finding import SearchLimits
from orchestrator.bisect.search import Search
from orchestrator.checkout.homes import remove_unused_homes
from orchestrator.model import labels
from orchestrator.model.errors import UsageError
from orchestrator.model.labels import Label
from orchestrator.model.records import TestRecord
from orchestrator.model.text import counted
from orchestrator.report import json_view
from orchestrator.report.progress import waiting
from orchestrator.stats.sprt import Sprt


def bisect(
    project: Project,
    test: str,
    good: str,
    bad: str,
    confidence: float,
    max_runs: int,
    seconds: float | None,
    first_parent: bool,
) -> Publication:
    deadline = None if seconds is None else time.monotonic() + seconds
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
    limits = SearchLimits(confidence, max_runs, passes_at_bad_end=Sprt.of(settings.hypotheses).walk([]).passes_needed)
    announce = partial(waiting, project.errors, live=not project.verbose)
    assignment = Assignment(label, span, settings, deadline, announce)

    remove_unused_homes(workspace)
    with tester_in_checkout(assignment, project.bazel, workspace) as tester:
        project.errors.line(f"Searching {counted(int(span.graph.is_suspect.sum()), 'commit')} for what hurt {label}")
        finding = Search(span.graph, tester, limits, history, view.StepLines(project.errors)).find()
    account = view.SearchReport(label, span, finding, span.subjects())
    return Publication(account.show, {"json": lambda: json_view.encode(account.as_json())}, account.exit_code)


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
