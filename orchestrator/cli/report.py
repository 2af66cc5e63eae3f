"""`testset report`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from orchestrator.bazel.catalog_query import load_catalog, query_set
from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.cli.reports import with_workspace_facts
from orchestrator.model import labels
from orchestrator.model.catalog import Catalog
from orchestrator.model.errors import CommandError, ExitCode, UsageError, did_you_mean
from orchestrator.model.labels import Label
from orchestrator.report import requirements_view, suite_view
from orchestrator.report.model import Report
from orchestrator.report.recorded import judge_records
from orchestrator.report.requirements import Rollup
from orchestrator.report.suite import Suite

_GAP = "some BUILD files could not be read, and may put more tests under it"


@click.command(cls=options.PassesToBazel)
@click.argument("patterns", nargs=-1, metavar="[PATTERN]...")
@click.option("--requirements", is_flag=True, help="Show which requirements hold. This needs Bazel.")
@options.output_option("html", "a self-contained HTML page")
@options.json_option
@options.output_option("markdown", "Markdown")
@options.output_option("csv", "the table of --requirements as CSV")
@options.variant_option
@options.bazel_options
def report(
    patterns: tuple[str, ...],
    requirements: bool,
    html_file: Path | None,
    json_file: Path | None,
    markdown_file: Path | None,
    csv_file: Path | None,
) -> ExitCode:
    """Report on the stored history, or on requirements. No test is run, and nothing blocks.

    \b
    Examples:
      testset report --html report.html
      testset report --requirements --csv requirements.csv
    """
    if csv_file and not requirements:
        raise click.UsageError("--csv writes the table of requirements; add --requirements.")
    project = Project()
    found = _stored_report(project, project.patterns(patterns, default=()), requirements, bool(html_file))

    def write(destination: Path | None, render: Callable[[], bytes]) -> None:
        if destination:
            project.write(destination, render())

    page = None
    if html_file:
        from orchestrator.report.html_view import Page

        page = Page(found)
        project.write(html_file, page.render())
    if requirements:
        table = Rollup(found).requirements()
        write(json_file, partial(requirements_view.as_json, table, found))
        write(markdown_file, partial(requirements_view.as_markdown, table))
        write(csv_file, partial(requirements_view.as_csv, table))
        requirements_view.show(table, project.out)
        return ExitCode.INCONCLUSIVE if found.catalog_gap else ExitCode.OK
    suite = page.suite if page else Suite.of(found)
    write(json_file, partial(suite_view.as_json, suite, found))
    write(markdown_file, partial(suite_view.as_markdown, suite, found))
    suite_view.show(suite, found, project.out)
    return ExitCode.OK


def _stored_report(project: Project, patterns: Sequence[str], requirements: bool, html: bool) -> Report:
    catalog, gap = Catalog(), ""
    if requirements:
        catalog, gap = _read_catalog(project, patterns)
    elif html or patterns:
        catalog, gap = _read_catalog_if_possible(project, patterns)
    # A requirement's tests may lie anywhere.
    wanted = _matching(project, patterns, catalog) if patterns and not requirements else None
    now = datetime.now(UTC)
    judgement = judge_records(project.store.read(wanted), project.settings, now)
    found = Report(judgement, project.settings, catalog, project.variant, created=now, from_history=True)
    return with_workspace_facts(project, replace(found, catalog_gap=gap))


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
    return catalog, _GAP


def _read_catalog_if_possible(project: Project, patterns: Sequence[str]) -> tuple[Catalog, str]:
    found_bazel = None
    try:
        found_bazel = project.bazel
        return _read_catalog(project, patterns)
    except CommandError as error:
        if project.option("bazel"):
            raise
        if found_bazel:
            project.warn(f"The sets and requirements are left out: {error.problem}")
        return Catalog(), ""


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
