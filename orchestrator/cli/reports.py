"""Sends a report to every place that the user asked for."""

import importlib
from dataclasses import replace
from pathlib import Path

from orchestrator.cli import options
from orchestrator.cli.project import Project
from orchestrator.model.errors import CommandError, ExitCode
from orchestrator.report import console
from orchestrator.report.model import IncidentSummary, Report

report_options = options.stacked(
    options.json_option,
    options.output_option("junit", "JUnit XML"),
    options.output_option("markdown", "Markdown"),
    options.output_option("html", "a self-contained HTML page"),
)


def publish(project: Project, report: Report, **report_files: Path | None) -> ExitCode:
    """Write the files of `report_options`, show the report, and give the exit code."""
    code = report.judgement.exit_code
    if report_files.get("html_file"):
        report = with_workspace_facts(project, report)
    for option, destination in report_files.items():
        if destination:
            # `--NAME` is rendered by `NAME_view`, which is imported only when it is asked for.
            view = importlib.import_module(f"orchestrator.report.{option.removesuffix('_file')}_view")
            try:
                project.write(destination, view.render(report))
            except CommandError as error:
                project.errors.line(("Error: ", "red"), error.problem)
                code = code or error.exit_code
    console.show(report, project.out)
    return code


def with_workspace_facts(project: Project, report: Report) -> Report:
    """The report, with the tests' owners and the dodging incidents."""
    from orchestrator.system.codeowners import CodeOwners

    owners = CodeOwners.find(project.workspace.bazel_root, project.warn)
    return replace(report, owners=owners, incidents=_incidents(project))


def _incidents(project: Project) -> list[IncidentSummary]:
    from orchestrator.dodging.incidents import Status, load_incidents

    try:
        incidents = load_incidents(project.workspace.root)
    except CommandError as error:
        project.warn(f"The report leaves out the dodging incidents: {error.problem}. {error.hint}")
        return []
    return [
        IncidentSummary(
            id=incident.id,
            status="false positive" if incident.is_false_positive else incident.status,
            severity=incident.severity,
            summary=incident.title,
            files=incident.files,
            opened=incident.opened,
            is_open=incident.status is not Status.RESOLVED,
        )
        for incident in incidents
    ]
