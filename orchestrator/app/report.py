"""`report`: what the stored history and the BUILD files say, with no test run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from orchestrator.app.project import Project
from orchestrator.app.publication import Publication, with_workspace_facts
from orchestrator.bazel.catalog_query import load_catalog, query_set
from orchestrator.bazel.client import Bazel
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import CommandError, ExitCode, UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.report import requirements_view, suite_view
from orchestrator.report.gone import gone_tests
from orchestrator.report.model import Report
from orchestrator.report.recorded import judge_records
from orchestrator.report.requirements import Rollup
from orchestrator.report.suite import Suite

_UNREAD = "some BUILD files could not be read, and may put more tests under it"


def report(project: Project, patterns: Sequence[str], requirements: bool) -> Publication:
    formats: dict[str, Callable[[], bytes]] = {}
    found, page = _stored_report(project, project.patterns(patterns, default=()), requirements), None
    if "html" in project.options.outputs:
        from orchestrator.report.html_view import Page

        page = Page(found)
        formats["html"] = page.render
    if requirements:
        table = Rollup(found).requirements()
        formats["json"] = partial(requirements_view.as_json, table, found)
        formats["markdown"] = partial(requirements_view.as_markdown, table)
        formats["csv"] = partial(requirements_view.as_csv, table)
        code = ExitCode.INCONCLUSIVE if found.catalog_error else ExitCode.OK
        return Publication(partial(requirements_view.show, table), formats, code)
    suite = page.suite if page else Suite.of(found)
    formats["json"] = partial(suite_view.as_json, suite, found)
    formats["markdown"] = partial(suite_view.as_markdown, suite, found)
    return Publication(partial(suite_view.show, suite, found), formats)


def _stored_report(project: Project, patterns: Sequence[str], requirements: bool) -> Report:
    bazel: Bazel | None
    if requirements:
        bazel, (catalog, problem) = project.bazel, _read_catalog(project, patterns)
    else:
        bazel, (catalog, problem) = _read_catalog_if_possible(project, patterns)
    # A requirement's tests may lie anywhere.
    records = project.store.read(_matching(project, patterns, catalog) if patterns and not requirements else None)
    gone, now = gone_tests(project.workspace.bazel_root, records, bazel), datetime.now(UTC)
    judgement = judge_records(records, project.settings, now, catalog, gone)
    found = Report(judgement, project.settings, catalog, project.variant, created=now, from_history=True, gone=gone)
    return with_workspace_facts(project, replace(found, catalog_error=problem))


def _read_catalog(project: Project, patterns: Sequence[str]) -> tuple[Catalog, str]:
    """The catalog, and why it may be incomplete."""
    positive = [pattern for pattern in patterns if not pattern.startswith("-")] or ["//..."]
    catalog = load_catalog(project.bazel, positive)
    # The catalog's query passes over a broken package in silence.
    check = project.bazel.query(f'kind("^$", {query_set(positive)})')
    errors = [line for line in check.stderr.splitlines() if line.startswith("ERROR")]
    if not check.exit_code or (not patterns and any("no targets found" in error for error in errors)):
        return catalog, ""
    project.warn("\n".join(["Bazel could not read all of the patterns, so no requirement can hold:", *errors[:3]]))
    return catalog, _UNREAD


def _read_catalog_if_possible(project: Project, patterns: Sequence[str]) -> tuple[Bazel | None, tuple[Catalog, str]]:
    """With the Bazel that answered."""
    found_bazel = None
    try:
        found_bazel = project.bazel
        return found_bazel, _read_catalog(project, patterns)
    except CommandError as error:
        if project.options.bazel:
            raise
        if found_bazel:
            project.warn(f"The sets, the requirements and which tests are disabled are left out: {error.problem}")
        return None, (Catalog(), "")


def _matching(project: Project, patterns: Sequence[str], catalog: Catalog) -> Collection[Label]:
    stored = project.store.labels()
    found = set(stored if patterns[0].startswith("-") else ())
    for pattern in patterns:
        absolute = labels.absolute(pattern.removeprefix("-"), project.workspace.package)
        members = set(catalog.tests_under(absolute))
        named = {label for label in stored if label in members or labels.matches(absolute, label)}
        if pattern.startswith("-"):
            found -= named
        elif named:
            found |= named
        else:
            hint = did_you_mean(absolute, stored) or "`testset status` lists the tests that have a history."
            raise UsageError(f"No test in the history matches {pattern}", hint)
    return found
